/* Every diagnostic that the parser gives: its stable code, how bad it is, and its line in the reference. */
#ifndef DC_PARSER_CODES_H
#define DC_PARSER_CODES_H

#include <darkconv/diagnostics.h>

typedef enum dc_level {
    DC_LEVEL_FATAL,      /* Darknet refuses or crashes: an error */
    DC_LEVEL_MISREAD,    /* Darknet runs on with something else: an error, but a warning under as_darknet */
    DC_LEVEL_UNLOADABLE, /* Darknet cannot load what is plainly meant: a warning, put right in the clean text */
    DC_LEVEL_ODD,        /* it runs as written, but looks wrong: a warning */
    DC_LEVEL_NOTE,
} dc_level;

/* clang-format off */
#define DC_CODES(X) \
    X(UNREADABLE, "unreadable", FATAL, "The file cannot be opened or read.") \
    X(LIMIT, "limit", FATAL, "The file, the number of layers or a tensor is past a limit.") \
    X(TOO_MANY, "too-many", NOTE, "Further diagnostics are left out.") \
    X(NOT_A_CFG, "not-a-cfg", FATAL, "The file is empty, binary, a web page or some other kind of text.") \
    X(ENCODING, "encoding", UNLOADABLE, "A byte order mark, UTF-16, CR line endings or an invisible character before `[net]`.") \
    X(BEFORE_NET, "before-net", FATAL, "Text that is no comment comes before the first section.") \
    X(MERGE_CONFLICT, "merge-conflict", FATAL, "The file holds a version-control conflict.") \
    X(STRAY_LINE, "stray-line", ODD, "A line is neither a section, a key nor a comment.") \
    X(NET_SECTION, "net-section", FATAL, "`[net]` is missing, is not first or comes twice.") \
    X(NO_LAYERS, "no-layers", FATAL, "Nothing follows `[net]`.") \
    X(SECTION_FORM, "section-form", UNLOADABLE, "A section name is in the wrong letter case or has a comment after it.") \
    X(SECTION_SYNTAX, "section-syntax", FATAL, "A section name lacks a bracket or has text beside it.") \
    X(UNKNOWN_SECTION, "unknown-section", FATAL, "A section name is misspelt or unknown.") \
    X(FORK_SECTION, "fork-section", FATAL, "A section belongs to another fork of Darknet.") \
    X(MISSING_SECTION, "missing-section", MISREAD, "A layer's keys have no section name above them.") \
    X(KEY_SYNTAX, "key-syntax", MISREAD, "A key lacks its `=`, shares a line or holds a look-alike character.") \
    X(MISSPELT_KEY, "misspelt-key", MISREAD, "A key is misspelt, in the wrong letter case or another framework's word.") \
    X(UNKNOWN_KEY, "unknown-key", ODD, "Darknet does not read this key in this section.") \
    X(UNUSED_KEY, "unused-key", ODD, "Another key makes Darknet ignore this one.") \
    X(DUPLICATE_KEY, "duplicate-key", MISREAD, "A key is set twice; Darknet takes the first.") \
    X(MISSING_KEY, "missing-key", FATAL, "A key is absent that Darknet needs, or whose default is rarely meant.") \
    X(BAD_NUMBER, "bad-number", MISREAD, "A number is malformed: a decimal comma, a word, a fraction, no value.") \
    X(BAD_LIST, "bad-list", MISREAD, "A list has a trailing or missing comma, brackets, or runs over two lines.") \
    X(INLINE_COMMENT, "inline-comment", MISREAD, "A comment after a value changes what Darknet reads.") \
    X(UNKNOWN_VALUE, "unknown-value", MISREAD, "An activation, policy or other name is misspelt or unknown.") \
    X(FORK_VALUE, "fork-value", MISREAD, "An activation or other name belongs to another fork.") \
    X(BAD_VALUE, "bad-value", FATAL, "A value is one that Darknet cannot build a layer from, such as `stride=0`.") \
    X(OUT_OF_RANGE, "out-of-range", MISREAD, "A value is outside the range in which it means anything.") \
    X(LAYER_REFERENCE, "layer-reference", FATAL, "An index names no earlier layer, or one of the wrong kind.") \
    X(INPUT_SIZE, "input-size", FATAL, "Two maps do not join at this input size, but would at another.") \
    X(SHAPE_MISMATCH, "shape-mismatch", FATAL, "A layer is given shapes that it cannot take.") \
    X(SHORTCUT_CHANNELS, "shortcut-channels", ODD, "A shortcut adds maps with different numbers of channels.") \
    X(SHORTCUT_STRIDE, "shortcut-stride", ODD, "A ResNet's shortcut crosses sizes, which only pjreddie's Darknet runs.") \
    X(GROUPS, "groups", MISREAD, "Channels or filters do not divide into the groups.") \
    X(KERNEL_SIZE, "kernel-size", FATAL, "A window is larger than its padded input.") \
    X(STRIDE, "stride", ODD, "A stride skips pixels or does not divide the map.") \
    X(DILATION, "dilation", MISREAD, "Dilation with a padding for which Darknet computes the wrong shape.") \
    X(PAD_PIXELS, "pad-pixels", MISREAD, "`pad` is given a number of pixels, but is a switch.") \
    X(PAD_OVERRIDES, "pad-overrides", MISREAD, "`pad=1` makes Darknet ignore `padding`.") \
    X(PADDING, "padding", ODD, "Padding changes a map's size in a way that is rarely meant.") \
    X(HEAD_FILTERS, "head-filters", FATAL, "The layer before a head has the wrong number of outputs.") \
    X(HEAD_CLASSES, "head-classes", MISREAD, "Heads disagree about `classes`.") \
    X(HEAD_MASK, "head-mask", MISREAD, "`mask` names an anchor that does not exist, or one twice.") \
    X(HEAD_ANCHORS, "head-anchors", MISREAD, "`anchors` is not `num` pairs, or differs between heads.") \
    X(HEAD_MAX, "head-max", MISREAD, "Heads disagree about `max`. For inference it is a warning.") \
    X(ANCHOR_UNUSED, "anchor-unused", NOTE, "An anchor is in no head's `mask`.") \
    X(HEAD_ACTIVATION, "head-activation", ODD, "The activation before a head distorts its boxes.") \
    X(BATCH_SPLIT, "batch-split", MISREAD, "`subdivisions` does not divide `batch`.") \
    X(BATCH_SIZE, "batch-size", ODD, "A mini-batch of one layer has more values than Darknet can count.") \
    X(SCHEDULE_KEYS, "schedule-keys", FATAL, "The policy lacks a key or a scale that it needs.") \
    X(SCHEDULE, "schedule", MISREAD, "Steps, scales, `burn_in` and `max_batches` do not agree.") \
    X(RANDOM_RESIZE, "random-resize", ODD, "`random` will resize the network in a way that it does not survive.") \
    X(DARKNET_FAULT, "darknet-fault", ODD, "The cfg is sound, but Darknet's own code gets it wrong.") \
    X(HOST_SECTION, "host-section", FATAL, "The Darknet that `--host` names lacks this section.") \
    X(HOST_KEY, "host-key", MISREAD, "That Darknet ignores or refuses this key.") \
    X(HOST_SIZE, "host-size", FATAL, "That Darknet refuses this input size.") \
    X(HOST_ONLY, "host-only", NOTE, "That Darknet has a section or key that darkconv does not model, so less is checked.") \
    X(NOT_WEIGHTS, "not-weights", FATAL, "The file is not in Darknet's weights format.") \
    X(WEIGHTS_HEADER, "weights-header", MISREAD, "The weights are for this network, but their header is too long, too short or absent.") \
    X(WEIGHTS_SHORT, "weights-short", MISREAD, "The weights file ends inside a layer.") \
    X(WEIGHTS_LONG, "weights-long", MISREAD, "The weights file goes on after the last layer.") \
    X(WEIGHTS_CLASSES, "weights-classes", MISREAD, "The weights file is for another number of classes.") \
    X(WEIGHTS_CHANNELS, "weights-channels", MISREAD, "The weights file is for another number of input channels.") \
    X(WEIGHTS_NAN, "weights-nan", MISREAD, "The weights file holds NaN or infinity.") \
    X(WEIGHTS_VALUES, "weights-values", ODD, "The weights file holds a negative variance, or ends in zeros.") \
    X(WEIGHTS_BACKBONE, "weights-backbone", NOTE, "The weights file ends exactly at a layer, as a backbone does.") \
    X(WEIGHTS_NEW_HEADS, "weights-new-heads", ODD, "Training starts from weights for another number of classes, so the heads start afresh.") \
    X(WEIGHTS_UNCHECKED, "weights-unchecked", NOTE, "Errors in the cfg hide how long the weights file should be.") \
    X(DATA_CLASSES, "data-classes", MISREAD, "A `.data` file's `classes` is not the network's.") \
    X(DATA_NAMES, "data-names", MISREAD, "The list of names is unreadable, or is not one line per class.") \
    X(DATA_KEY, "data-key", FATAL, "The `.data` file lacks a key that the task needs.") \
    X(DATA_LIST, "data-list", FATAL, "A list of images is unreadable or empty.") \
    X(DATA_BACKUP, "data-backup", FATAL, "The `backup` folder is missing or cannot be written.") \
    X(DATA_FOLDER, "data-folder", ODD, "A path leads to its file only from another folder than the current one.") \
    X(DATA_TEXT, "data-text", MISREAD, "A list, names or label file is not plain text, or is in an encoding that Darknet misreads.") \
    X(LIST_LINE, "list-line", MISREAD, "A line of an image list is blank, or has quotes, backslashes or spaces around its path.") \
    X(IMAGE_MISSING, "image-missing", MISREAD, "A listed image does not exist or cannot be read.") \
    X(IMAGE_DAMAGED, "image-damaged", MISREAD, "A listed file is empty, cut short or no image.") \
    X(IMAGE_FORMAT, "image-format", MISREAD, "An image is too large, or in a format that only OpenCV decodes.") \
    X(IMAGE_ROTATED, "image-rotated", ODD, "An image is rotated by its EXIF tag, which only some programs obey.") \
    X(LABEL_MISSING, "label-missing", MISREAD, "An image's label file is not where Darknet looks for it.") \
    X(LABEL_SYNTAX, "label-syntax", MISREAD, "A label is not five plain numbers: decimal commas, extra columns, a polygon.") \
    X(LABEL_CLASS, "label-class", MISREAD, "A label's class is out of range, or given by name.") \
    X(LABEL_UNITS, "label-units", MISREAD, "A box is in pixels or given by its corners, not as a centre and size in fractions.") \
    X(LABEL_BOX, "label-box", ODD, "A box is empty or repeated, or reaches well past its image's edge.") \
    X(LABEL_TINY, "label-tiny", NOTE, "A box is smaller than a pixel at the network's input.") \
    X(LABEL_COUNT, "label-count", ODD, "An image has more boxes than the heads' `max`.") \
    X(CLASS_IN_PATH, "class-in-path", MISREAD, "The path of a classifier's image holds none of its labels, or two.") \
    X(CLASS_EXAMPLES, "class-examples", MISREAD, "A list has no example of some classes, or no box at all.") \
    X(NETWORK_FILE, "network-file", MISREAD, "A cfg's `tree` or `map` file is unreadable or does not fit its layer.") \
    X(RUN_LENGTH, "run-length", ODD, "Training would end at once, or never.") \
    X(RUN_BATCH, "run-batch", MISREAD, "The batch is too small to train with.") \
    X(ANCHOR_FIT, "anchor-fit", ODD, "The anchors are in the wrong units, fit the boxes badly, or leave some to no head.") \
    X(UNSUPPORTED, "unsupported", FATAL, "The engine does not run this layer or key.") \
    X(ENGINE_USE, "engine-use", FATAL, "A call to the engine has a bad argument or comes out of order.") \
    X(NO_MEMORY, "no-memory", FATAL, "Memory ran out.") \
    X(UNWRITABLE, "unwritable", FATAL, "The file cannot be written.") \
    X(IMAGE_SKIPPED, "image-skipped", ODD, "An image cannot be read in training or scoring, and is left out.") \
    X(TRAINING_STATE, "training-state", FATAL, "The saved state of a run is damaged, or is that of another run.") \
    X(DIVERGED, "diverged", FATAL, "Training has reached NaN or infinity.") \
    X(NO_LABELS, "no-labels", FATAL, "None of the images to score has a label.") \
    X(PREPARED, "prepared", NOTE, "The reason for a change that `edit --data` makes.") \
    X(RETARGET, "retarget", FATAL, "`edit` finds nothing that it can change to meet the request.")
/* clang-format on */

#define DC_CODE_ENUM(id, name, level, doc) DC_CODE_##id,
typedef enum dc_code { DC_CODES(DC_CODE_ENUM) DC_CODE_COUNT } dc_code;

/* Or one of these into a code where this case differs from the code's usual level. */
enum { DC_HARMLESS = 1 << 8 /* Darknet ends up with what was meant */, DC_CRASHES = 1 << 9 };

typedef struct dc_code_info {
    const char *name, *doc;
    dc_level level;
} dc_code_info;

extern const dc_code_info dc_codes[DC_CODE_COUNT];

/* `code` is a dc_code, perhaps with DC_HARMLESS or DC_CRASHES. */
const dc_code_info *dc_code_info_of(int code);
dc_level dc_level_of(int code);
dc_severity dc_severity_of(dc_level level, bool as_darknet);

#endif
