/* One mistake gives one diagnostic, at the right line, with the right value; and its fix gives back the network. */
#include "fixture.h"

#include <stdlib.h>
#include <string.h>

enum { ERROR = 0, WARNING = 1, HEALS = 2 /* edit restores the detector */, SURVIVED = 4 /* a warning as Darknet */ };

typedef struct mistake {
    const char *old, *new; /* a change to `detector` */
    int flags;
    const char *code, *mention;
    const char *at; /* text on the line that is blamed; null for where `new` ends */
} mistake;

#define BEFORE_POOL(text) "[maxpool]", text "\n[maxpool]"
#define AT_END(text) "num=06\n", "num=06\n" text

/* clang-format off */
static const mistake mistakes[] = {
    /* Heads */
    {"filters=18", "filters=255", HEALS, "head-filters", "write filters=18 (255 fits classes=80)", NULL},
    {"filters=018", "filters=36", HEALS, "head-filters", "= 18", NULL},
    {"filters=18", "filters=12", ERROR, "head-filters", "12 fits 2 anchors", NULL},
    {"classes=01", "classes=80", ERROR, "head-filters", "write classes=1, or filters=255", NULL},
    {"classes=1", "classes=80", ERROR, "head-filters", "write classes=1", NULL},
    {"mask=3,4,5\n", "", ERROR, "head-filters", "no mask", "filters=18"},
    {"[yolo]", "[Gaussian_yolo]", ERROR, "head-filters", "(1 class + 9) x 3 anchors in mask = 30", "filters=18"},
    {AT_END("[conv]\nfilters=125\nsize=1\nactivation=linear\n[region]\nclasses=1\nnum=2\nanchors=1,2,3,4"), ERROR, "head-filters", "write filters=12", "=125"},
    {AT_END("[connected]\noutput=1470\nactivation=linear\n[detection]\nclasses=1\ncoords=4\nnum=2"), ERROR, "head-filters", "output=539", "=1470"},
    {AT_END("[route]\nlayers=0,1\n[yolo] \nclasses=1\nanchors=1,2"), ERROR, "head-filters", "filters=6", "[yolo] "},
    {AT_END("[conv]\nfilters=7\nsize=1\nactivation=linear\n[yolo]\nanchors=1,2\nclasses=2"), SURVIVED, "head-classes", "1 in the head", NULL},
    {"classes=1", "classes=-1", ERROR, "bad-value", "at least 0", NULL},
    {"num=6", "num=6\ncounters_per_class=5,9", ERROR, "head-classes", "classes=1", NULL},
    {"num=6", "num=3", HEALS | SURVIVED, "head-anchors", "write num=6", NULL},
    {"num=6", "num=9", SURVIVED, "head-anchors", "needs 18", "anchors=3,4, "},
    {"anchors=3,4, ", "#", SURVIVED, "head-anchors", "give 12", "num=6"},
    {"28,24", "28", SURVIVED, "head-anchors", "11 values", NULL},
    {"28,24", "28,24,30", SURVIVED, "head-anchors", "Remove 1", NULL},
    {"28,24", "28,-24", SURVIVED, "out-of-range", "at least 0", NULL},
    {AT_END("[conv]\nfilters=6\nsize=1\nactivation=linear\n[yolo]\nclasses=1\nanchors=5,0"), WARNING, "head-anchors", "height of 0", NULL},
    {"21,28,24", "21,29,24", WARNING, "head-anchors", "differ", NULL},
    {"3,4,5", "3,4,6", SURVIVED, "head-mask", "0 to 5", NULL},
    {"3,4,5", "3,4,5,6", ERROR, "head-mask", "anchor 6", NULL},
    {AT_END("[conv]\nfilters=12\nsize=1\nactivation=linear\n[region]\nclasses=1\nnum=3\nanchors=1,2,3,4"), ERROR, "head-anchors", "num=2", NULL},
    {"[maxpool]", "[conv]\nfilters=7\nsize=1\nactivation=linear\n[yolo]\nanchors=1,2\nclasses=2\n[maxpool]", SURVIVED, "head-classes", "1 in the head", "classes=2"},
    {"3,4,5", "-1,4,5", SURVIVED, "head-mask", "anchor -1", NULL},
    {"3,4,5", "3,5,5", WARNING, "head-mask", "twice", NULL},
    {"0,1,2", "3,4,5", WARNING, "head-mask", "same mask", NULL},
    {"activation=linear", "activation=leaky", WARNING, "head-activation", "activation=linear", NULL},
    {"num=6", "num=6\nnew_coords=1", WARNING, "head-activation", "activation=logistic", "activation=linear"},
    /* Shapes that do not join */
    {"width=64", "width=58", ERROR, "input-size", "are 56 and 59, and multiples of its total stride, 4, such as 60", "-1,2"},
    {"height=32", "height=34", ERROR, "input-size", "height=34 does not suit this network: the nearest that do are 32 and 35", "-1,2"},
    {"pad=01\n", "", ERROR, "shape-mismatch", "Layer 1 (line 23) turns 32x16 into 28x12; give it pad=1", "from="},
    {"size=5", "size=5\nstride=2", ERROR, "shape-mismatch", "strides are 4 and 2", "from="},
    {"-1,2", "-1,3", ERROR, "shape-mismatch", "layer 2 (-6 from here", NULL},
    {"[upsample]", "[upsample]\nstride=4", ERROR, "shape-mismatch", "64x32", "-1,2"},
    {"filters=08", "filters=12", WARNING, "shortcut-channels", "first 8", "from="},
    {BEFORE_POOL("[scale_channels]\nfrom=0"), ERROR, "shape-mismatch", "[avgpool]", "from=0"},
    {BEFORE_POOL("[avgpool]\n[conv]\nfilters=4\nsize=1\nactivation=logistic\n[scale_channels]\nfrom=0"), ERROR, "shape-mismatch", "8 channels, not 4", "from=0"},
    {AT_END("[sam]\nfrom=0"), ERROR, "shape-mismatch", "8 channels, not 18", NULL},
    {AT_END("[softmax]\n[maxpool] "), ERROR, "shape-mismatch", "needs an image", NULL},
    {AT_END("[crnn]\noutput=4\nhidden=4\nactivation=leaky\npad=1\nstride=2"), ERROR, "shape-mismatch", "stride=1", NULL},
    {AT_END("[maxpool]\nstride=16\n[reorg3d]\nstride=2"), ERROR, "kernel-size", "2x1", NULL},
    {AT_END("[reorg3d]\nstride=3"), WARNING, "stride", "blocks of 3", NULL},
    {AT_END("[reorg3d]\nreverse=1\nstride=2"), SURVIVED, "groups", "multiple of 4", NULL},
    {AT_END("[crop]\ncrop_width=8\ncrop_height=17"), ERROR, "kernel-size", "32x16", NULL},
    {"num=06", "num=06\nrandom=1\n[route]\nlayers=0\n[maxpool]\nstride=32\n[upsample]\nstride=32\n[route]\nlayers=-1,0", ERROR, "input-size", "64", NULL},
    {AT_END("[activation]\nactivation=linear\n[yolo]\nclasses=1\nnum=3\nanchors=1,2,3,4,5,6\nrandom=1"), WARNING, "random-resize", "[activation]", NULL},
    /* References */
    {"layers=-3", "layers=-7", ERROR, "layer-reference", "-1 to -6", NULL},
    {"layers=-3", "layers=6", ERROR, "layer-reference", "itself", NULL},
    {"layers=-3", "layers=9", ERROR, "layer-reference", "later", NULL},
    {"-1,2", "-1,61", ERROR, "layer-reference", "past the last", NULL},
    {"from=-2", "from=-3", ERROR, "layer-reference", "-3", NULL},
    {"from=-2\n", "", ERROR, "missing-key", "from=", "[shortcut]"},
    {"layers=-3\n", "", ERROR, "missing-key", "layers=", "[route]"},
    {"size=01", "size=01\nshare_index=3", ERROR, "layer-reference", "[maxpool]", NULL},
    {"size=01", "size=01\nshare_index=4", ERROR, "shape-mismatch", "on 16 channels", NULL},
    {"num=6", "num=6\nembedding_layer=7", ERROR, "layer-reference", "later", NULL},
    /* Groups, kernels, strides, dilation, padding */
    {"size=5", "size=5\ngroups=3", SURVIVED, "groups", "use groups=2 or 4", NULL},
    {"filters=08", "filters=16\ngroups=16", ERROR, "groups", "groups=8 and filters=8", NULL},
    {"filters=08", "groups=4\nfilters=6", SURVIVED, "groups", "filters=8", NULL},
    {"size=5", "size=5\ngroups=0", WARNING, "out-of-range", "takes it as 1", NULL},
    {"layers=-3", "layers=-3\ngroups=3", SURVIVED, "groups", "8 channels", NULL},
    {"layers=-3", "layers=-3\ngroups=2\ngroup_id=2", SURVIVED, "groups", "0 to 1", NULL},
    {AT_END("[softmax]\ngroups=5"), ERROR, "groups", "9216", NULL},
    {AT_END("[maxpool]\nmaxpool_depth=1\nout_channels=20"), SURVIVED, "groups", "18 input", NULL},
    {"size=1", "size=9", ERROR, "kernel-size", "size=8 or less", NULL},
    {"size=2", "padding=0\nsize=18", ERROR, "kernel-size", "32x16", NULL},
    {AT_END("[maxpool]\npadding=0\nstride=2\nsize=17"), WARNING, "kernel-size", "overhangs", NULL},
    {AT_END("[conv]\nfilters=1\nactivation=relu\nstride=2\nsize=17"), WARNING, "kernel-size", "overhangs", NULL},
    {"size=5", "size=0", ERROR, "bad-value", "size=0", NULL},
    {"filters=8", "filters=-8", ERROR, "bad-value", "filters=-8", NULL},
    {"stride=02", "stride=0", ERROR, "bad-value", "stride=0", NULL},
    {"[upsample]", "[upsample]\nstride=0", ERROR, "bad-value", "stride=0", NULL},
    {AT_END("[maxpool]\nsize=2\nstride=3"), WARNING, "stride", "swapped", NULL},
    {"pad=01", "padding=4\ndilation=2", ERROR, "dilation", "pad=1", NULL},
    {AT_END("[conv]\nfilters=1\nsize=3\nactivation=relu\ndilation=2"), SURVIVED, "dilation", "pad=1", NULL},
    {"size=5", "size=5\ndilation=0", ERROR, "bad-value", "dilation=0", NULL},
    {"size=1", "size=1\ndilation=2", WARNING, "unused-key", "size=1", NULL},
    {"pad=01", "pad=3", SURVIVED, "pad-pixels", "padding=3", NULL},
    {"pad=01", "pad=2", WARNING | HEALS, "pad-pixels", "pad=1", NULL},
    {"pad=01", "pad=1\npadding=0", SURVIVED, "pad-overrides", "size/2 = 2", NULL},
    {"pad=01", "padding=-1", ERROR, "bad-value", "at least 0", NULL},
    {AT_END("[maxpool]\nsize=3\npadding=1"), WARNING, "padding", "padding=2", NULL},
    {AT_END("[maxpool]\nsize=2\npadding=4"), WARNING, "padding", "no pixel", NULL},
    {AT_END("[conv]\nfilters=1\nsize=1\nactivation=relu\npadding=1"), WARNING, "darknet-fault", "1x1", NULL},
    {"size=2", "size=2\npad=1", WARNING, "unknown-key", "padding", NULL},
    {"size=1", "size=1\nsway=1", ERROR, "bad-value", "size above 1", NULL},
    {"from=-2", "from=-2\nweights_type=per_channel", ERROR, "missing-key", "weights_normalization=relu", NULL},
    /* Sections */
    {"[maxpool]", "[max_pool]", HEALS, "unknown-section", "[maxpool]", NULL},
    {"[shortcut]", "[shortcat]", HEALS, "unknown-section", "[shortcut]", NULL},
    {"[route]", "[rotue]", HEALS, "unknown-section", "[route]", NULL},
    {"[route]", "[concat]", HEALS, "unknown-section", "[route]", NULL},
    {"[conv]", "[Conv2d]", HEALS, "unknown-section", "[convolutional]", NULL},
    {"[net]", "[nett]", HEALS, "unknown-section", "[net]", NULL},
    {"[maxpool]", "[transformer]", ERROR, "unknown-section", "[transformer]", NULL},
    {"[conv]", "[depthwise]", ERROR, "fork-section", "groups", NULL},
    {"[yolo]", "[yolo4]", ERROR, "fork-section", "another fork", NULL},
    {"[upsample]", "[channel_slice]", ERROR, "fork-section", "[route]", NULL},
    {"[maxpool]", "[MaxPool]", WARNING | HEALS, "section-form", "[maxpool]", NULL},
    {"[net]", "[NET]", WARNING | HEALS, "section-form", "[net]", NULL},
    {"[maxpool]", "[maxpool] # halves, again", WARNING | HEALS, "section-form", "comment", NULL},
    {"[maxpool]", "[maxpool]\xC2\xA0", WARNING | HEALS, "section-form", "U+00A0", NULL},
    {"[maxpool]", "[maxpool", HEALS, "section-syntax", "bracket", NULL},
    {"[maxpool]", "maxpool]", HEALS, "section-syntax", "bracket", NULL},
    {"[maxpool]", "[[maxpool]]", HEALS, "section-syntax", "[maxpool]", NULL},
    {"[maxpool]", "\xE3\x80\x90maxpool\xE3\x80\x91", HEALS, "section-syntax", "U+3010", NULL},
    {"[maxpool]\n", "[maxpool] ", HEALS, "key-syntax", "line of its own", "[maxpool]"},
    {"[conv]\n", "", ERROR, "missing-section", "[convolutional]", "filters=08"},
    {"[shortcut]", "#[shortcut]", ERROR, "missing-section", "[shortcut]", "from="},
    {"[convolutional]\n", "", ERROR, "missing-section", "[net]", "batch_normalize"},
    {"[net]\n", "", ERROR, "net-section", "write [net]", "batch=64"},
    {"[net]", "My detector\n[net]", HEALS, "before-net", "comment", "My"},
    {"[net]", "// mine\n[net]", WARNING | HEALS, "encoding", "#", "//"},
    {AT_END("[net] "), ERROR, "net-section", "second", NULL},
    {"[net]", "[avgpool]\n[net]", ERROR, "net-section", "first", NULL},
    {"size=5", "<<<<<<< HEAD\nsize=5\n=======\nsize=3\n>>>>>>> other", ERROR, "merge-conflict", "both", "<<<"},
    /* Keys */
    {"batch_normalize", "batch_normalise", HEALS | SURVIVED, "misspelt-key", "batch_normalize=1", NULL},
    {"batch_normalize", "bn", HEALS | SURVIVED, "misspelt-key", "batch_normalize=1", NULL},
    {"size=3", "kernel_size=3", HEALS | SURVIVED, "misspelt-key", "size=3", NULL},
    {"activation=mish", "activaton=mish", HEALS | SURVIVED, "misspelt-key", "uses activation=logistic", NULL},
    {"learning_rate", "learning rate", HEALS | WARNING, "misspelt-key", "learning_rate", NULL},
    {"max_batches", "max-batches", HEALS | SURVIVED, "misspelt-key", "max_batches=6000", NULL},
    {"width", "widht", HEALS, "misspelt-key", "width=64", NULL},
    {"height", "HEIGHT", HEALS, "misspelt-key", "case", NULL},
    {"layers=-3", "layer=-3", HEALS, "misspelt-key", "layers=-3", NULL},
    {"from=-2", "layers=-2", HEALS, "misspelt-key", "from=-2", NULL},
    {"mask=3", "masks=3", HEALS, "misspelt-key", "mask=3,4,5", NULL},
    {"classes=1", "class=1", HEALS, "misspelt-key", "classes=1", NULL},
    {"size=5", "size=5\nstide=1", WARNING | HEALS, "misspelt-key", "stride=1", NULL},
    {"size=5", "size=5\nSize=3", SURVIVED, "misspelt-key", "size=5", NULL},
    {"size=5", "size=5\ncolour=red", WARNING, "unknown-key", "colour", NULL},
    {"size=5", "size=5\nclasses=3", WARNING, "unknown-key", "[yolo]", NULL},
    {"size=5", "size=5\nnumload=3", WARNING, "unknown-key", "fork", NULL},
    {"size=5", "size=5\nsize=3", SURVIVED, "duplicate-key", "takes 5", NULL},
    {"size=5", "size=5\nsize=05", WARNING | HEALS, "duplicate-key", "already", NULL},
    {"burn_in=100", "burn_in=100\nlearning_rate=0.01", SURVIVED, "duplicate-key", "0.001", NULL},
    {"subdivisions=16", "subdivisions=16\nbatch=1", WARNING, "duplicate-key", "takes 64", NULL},
    {"filters=8", "filters 8", HEALS | SURVIVED, "key-syntax", "no '='", NULL},
    {"filters=8", "filters:8", HEALS | SURVIVED, "key-syntax", "':'", NULL},
    {"filters=8", "filters\xEF\xBC\x9D" "8", HEALS | SURVIVED, "key-syntax", "U+FF1D", NULL},
    {"filters=8", "\xC2\xA0\xC2\xA0" "filters=8", HEALS | SURVIVED, "key-syntax", "U+00A0", NULL},
    {"filters=8", "fil\xE2\x80\x8Bters=8", HEALS | SURVIVED, "key-syntax", "U+200B", NULL},
    {"size=3\nstride=2", "size=3 stride=2", HEALS | SURVIVED, "key-syntax", "line of its own", NULL},
    {"size=5", "size=5\nsize of the kernel", WARNING, "stray-line", "#", NULL},
    {"size=5", "size=5\n// wide", WARNING | HEALS, "stray-line", "#", NULL},
    {"activation=leaky\n", "", WARNING, "missing-key", "logistic", "[conv]"},
    {"channels=3\n", "", ERROR, "missing-key", "channels=", "[net]"},
    /* Names */
    {"=leaky", "=Leaky", HEALS | SURVIVED, "unknown-value", "case", NULL},
    {"=leaky", "=leaky_relu", HEALS | SURVIVED, "unknown-value", "activation=leaky", NULL},
    {"=leaky", "=\"leaky\"", HEALS | SURVIVED, "unknown-value", "activation=leaky", NULL},
    {"=leaky", "=leaky ; was relu", HEALS | SURVIVED, "inline-comment", "uses relu", NULL},
    {"=leaky", "=leaky // was relu", HEALS | SURVIVED, "inline-comment", "uses relu", NULL},
    {"=leaky", "=silu", SURVIVED, "fork-value", "activation=swish", NULL},
    {"=leaky", "=h_swish", SURVIVED, "fork-value", "fork", NULL},
    {"=leaky", "=sigmoid", SURVIVED, "unknown-value", "activation=logistic", NULL},
    {"=leaky", "=banana", SURVIVED, "unknown-value", "linear, leaky, relu", NULL},
    {"=leaky", "=", SURVIVED, "unknown-value", "no value", NULL},
    {"=leaky", "=relu6", WARNING, "darknet-fault", "gives 0", NULL},
    {"=linear", "=none", HEALS | SURVIVED, "fork-value", "activation=linear", NULL},
    {"=steps", "=stpes", HEALS | SURVIVED, "unknown-value", "uses constant", NULL},
    {"=steps", "=steps # two", HEALS | SURVIVED, "inline-comment", "uses constant", NULL},
    {"num=6", "num=6\niou_loss=CIoU", SURVIVED, "unknown-value", "iou_loss=ciou", NULL},
    {"from=-2", "from=-2\nweights_type=each", ERROR, "unknown-value", "refuses", NULL},
    /* Numbers and lists */
    {"filters=18", "filters=1B", ERROR, "bad-number", "reads 1", NULL},
    {"filters=18", "filters=(1+5)*3", ERROR, "bad-number", "not a number", NULL},
    {"filters=18", "filters=18.5", SURVIVED, "bad-number", "whole", NULL},
    {"filters=18", "filters=", ERROR, "bad-number", "no value", NULL},
    {"filters=18", "filters=\"18\"", HEALS, "bad-number", "reads 0", NULL},
    {"filters=18", "filters=\xEF\xBC\x91\xEF\xBC\x98", HEALS, "bad-number", "U+FF11", NULL},
    {"filters=18", "filters=99999999999", ERROR, "bad-number", "too large", NULL},
    {"filters=18", "filters==18", HEALS, "bad-number", "filters=18", NULL},
    {"size=3", "size=3x3", WARNING | HEALS, "bad-number", "size=3", NULL},
    {"stride=2", "stride=2,1", SURVIVED, "bad-number", "reads 2", NULL},
    {"batch_normalize=1", "batch_normalize=True", HEALS | SURVIVED, "bad-number", "batch_normalize=1", NULL},
    {"=6000", "=6,000", HEALS | SURVIVED, "bad-number", "max_batches=6000", NULL},
    {"=6000", "=6e3", HEALS | SURVIVED, "bad-number", "reads 6.", NULL},
    {"=0.9", "=0,9", HEALS | SURVIVED, "bad-number", "momentum=0.9", NULL},
    {"=0.9", "=nan", SURVIVED, "bad-number", "not a number", NULL},
    {"=0.001", "=0.0.1", SURVIVED, "bad-number", "not a number", NULL},
    {"from=-2", "from=\xE2\x88\x92" "2", HEALS | SURVIVED, "bad-list", "U+2212", NULL},
    {"layers=-3", "layers=-3,", HEALS, "bad-list", "trailing comma", NULL},
    {"layers=-3", "layers=-3 # back, again", HEALS, "inline-comment", "commas", NULL},
    {"-1,2", "-1 2", HEALS, "bad-list", "reads -12", NULL},
    {"-1,2", "-1\xEF\xBC\x8C" "2", HEALS | SURVIVED, "bad-list", "comma U+FF0C", NULL},
    {"3,4,5", "[3,4,5]", HEALS | SURVIVED, "bad-list", "brackets", NULL},
    {"3,4,5", "3;4;5", HEALS, "bad-list", "';'", NULL},
    {"3,4,5", "3,,4,5", HEALS, "bad-list", "too many", NULL},
    {"3,4,5", "3,4,5 ; big, far", HEALS, "inline-comment", "3,4,5,0", NULL},
    {"3,4,5", "3-5", ERROR, "bad-list", "'3-5'", NULL},
    {"6,5, 7", "6,5 7", HEALS | SURVIVED, "bad-list", "lacks a comma", NULL},
    {"7,11, ", "7,11,\n  ", HEALS | SURVIVED, "bad-list", "next line", "anchors=3,4, "},
    /* Training */
    {"subdivisions=16", "subdivisions=0", ERROR, "bad-value", "subdivisions=0", NULL},
    {"subdivisions=16", "subdivisions=128", SURVIVED, "batch-split", "subdivisions=64", NULL},
    {"=0.001", "=0", WARNING, "out-of-range", "nothing learns", NULL},
    {"=0.001", "=-0.001", SURVIVED, "out-of-range", "at least 0", NULL},
    {"layers=-3", "layers=", ERROR, "bad-list", "no value", NULL},
    {"=0.9", "=9", SURVIVED, "out-of-range", "from 0 to 1", NULL},
    {"scales=.1,.1\n", "", ERROR, "schedule-keys", "scales", "policy"},
    {"5400", "5400,5700", ERROR, "schedule-keys", "3 numbers", "scales"},
    {"5400", "5400,", HEALS, "bad-list", "trailing comma", NULL},
    {".1,.1", ".1,.1,.1", WARNING, "schedule", "ignores", NULL},
    {".1,.1", "0,1,0,1", SURVIVED, "schedule", "decimal point", NULL},
    {"4800,5400", "5400,4800", SURVIVED, "schedule", "rise", NULL},
    {"4800,5400", "400000,450000", WARNING, "schedule", "steps=4800,5400", NULL},
    {"4800,5400", "80%,90%", SURVIVED, "bad-list", "80%", NULL},
    {"policy=steps\n", "", SURVIVED, "schedule", "policy=steps", "steps="},
    {"policy=steps", "policy=step", HEALS | SURVIVED, "schedule", "policy=steps", NULL},
    {"policy=steps", "policy=poly", WARNING, "unused-key", "policy=steps", "steps="},
    {"burn_in=100", "burn_in=10000", WARNING, "schedule", "max_batches=6000", NULL},
    /* Limits */
    {"filters=18", "filters=2147483647", ERROR, "limit", "2147483647", "[convolutional]\nfilters=2147"},
    {"[upsample]", "[upsample] \nstride=2147483647", ERROR, "limit", "limit", "[upsample] "},
    {"width=64\nheight=32", "width=99999\nheight=99999", ERROR, "limit", "limit", "[net]"},
};
/* clang-format on */

static int line_of(const char *text, const char *at) {
    int line = 1;
    for (; text < at; text++) line += *text == '\n';
    return line;
}

START_TEST(the_detector_is_clean) {
    ck_assert_int_eq(parse(detector), DC_OK);
    ck_assert_str_eq(listing(), "");
    ck_assert_ptr_null(dc_network_clean_text(network));
}
END_TEST

START_TEST(one_mistake_gives_one_diagnostic) {
    const mistake *m = &mistakes[_i];
    const char *text = replaced(detector, m->old, m->new);
    ck_assert_msg(parse(text) == (m->flags & WARNING ? DC_OK : DC_INVALID), "%s:\n%s", m->new, listing());
    const dc_diagnostic *d = only(m->flags & WARNING ? DC_WARNING : DC_ERROR, m->code, m->mention);
    ck_assert_msg(dc_diagnostics_size(found) == 1, "%s", listing());
    const char *at = m->at ? strstr(text, m->at) : text + (strstr(detector, m->old) - detector) + strlen(m->new) - 1;
    ck_assert_msg(d->line == line_of(text, at), "expected line %d:\n%s", line_of(text, at), listing());
}
END_TEST

START_TEST(as_darknet_fails_only_where_darknet_does) {
    const mistake *m = &mistakes[_i];
    const char *text = replaced(detector, m->old, m->new);
    dc_status status = parse_with(text, strlen(text), (dc_read_options){.as_darknet = true});
    ck_assert_msg(status == (m->flags & (WARNING | SURVIVED) ? DC_OK : DC_INVALID), "%s:\n%s", m->new, listing());
    ck_assert_uint_gt(dc_diagnostics_size(found), 0);
}
END_TEST

START_TEST(a_fix_gives_back_the_network) {
    const mistake *m = &mistakes[_i];
    if (!(m->flags & HEALS)) return;
    const char *text = replaced(detector, m->old, m->new);
    char *fixed;
    ck_assert_msg(dc_edit_text(text, strlen(text), "t.cfg", &(dc_edit){.fix = true}, NULL, &fixed) == DC_OK, "%s",
                  m->new);
    parse(detector);
    const char *clean = fingerprint();
    parse(keep(fixed));
    ck_assert_str_eq(listing(), "");
    ck_assert_str_eq(fingerprint(), clean);
}
END_TEST

START_TEST(what_stock_takes_is_no_error) {
    ck_assert_int_eq(parse("[net]\nwidth=2\nheight=2\nchannels=3\n[maxpool]\nsize=3\nstride=3\npadding=0\n"), DC_OK);
    assert_output(0, 3, 1, 1);
    ck_assert_int_eq(parse("[net]\nwidth=2\nheight=2\nchannels=3\n[conv]\nfilters=5\nsize=1\nactivation=linear\n"
                           "[detection]\nclasses=0\ncoords=4\nside=2\n"),
                     DC_OK);
    ck_assert_str_eq(listing(), "");
}
END_TEST

START_TEST(a_network_is_read_again_at_another_size) {
    parse(text_of("\xEF\xBB\xBF%s", detector));
    dc_network *other;
    ck_assert_int_eq(dc_network_resize(network, 128, 0, NULL, &other), DC_OK);
    dc_network_destroy(network);
    network = other;
    assert_output(10, 18, 16, 64);
    ck_assert_int_eq(dc_network_resize(network, 0, 34, found, &other), DC_INVALID);
    ck_assert_int_eq(dc_network_layer(other, -1)->output.w, 128);
    only(DC_ERROR, "input-size", "height=34");
    dc_network_destroy(other);
}
END_TEST

START_TEST(separate_mistakes_are_all_found_in_one_pass) {
    const char *changes[][2] = {{"=0.001", "=0,001"},          {"=mish", "=mesh"},
                                {"size=5", "size=five"},       {"[maxpool]", "[maxpol]"},
                                {"filters=18", "filters=255"}, {"layers=-3", "layers=-30"},
                                {"filters=018", "filters=21"}, {"0,1,2", "0,1,9"}};
    const char *text = detector;
    for (int i = 0; i < COUNT(changes); i++) text = replaced(text, changes[i][0], changes[i][1]);
    parse(text);
    ck_assert_msg(dc_diagnostics_size(found) == COUNT(changes), "%s", listing());
    for (int i = 0; i < COUNT(changes); i++)
        ck_assert_int_eq(dc_diagnostics_at(found, i)->line, line_of(text, strstr(text, changes[i][1])));
}
END_TEST

static void check_case(char *row) {
    const char *name = strsep(&row, "\t");
    strsep(&row, "\t");
    const char *severity = strsep(&row, "\t"), *lines = strsep(&row, "\t"), *mention = strsep(&row, "\t");
    parse(detector);
    dc_network_destroy(network);
    dc_network_load(text_of(DC_SOURCE_DIR "/tests/parser/cases/%s", name), NULL, found, &network);
    if (strcmp(severity, "ok") == 0) {
        ck_assert_msg(dc_diagnostics_size(found) == (strcmp(name, "ok-bom.cfg") == 0), "%s", listing());
        assert_output(8, 18, 16, 32);
        return;
    }
    const dc_diagnostic *d = only(strcmp(severity, "error") == 0 ? DC_ERROR : DC_WARNING, NULL, mention);
    ck_assert_msg(dc_diagnostics_size(found) == 1 && strstr(text_of(",%s,", lines), text_of(",%d,", d->line)), "%s",
                  listing());
}

START_TEST(the_sample_files_give_what_their_table_says) {
    FILE *table = fopen(DC_SOURCE_DIR "/tests/parser/cases/CASES.tsv", "r");
    char row[512];
    int count = 0;
    for (; fgets(row, sizeof row, table); count++)
        if (count) check_case(row);
    fclose(table);
    ck_assert_int_gt(count, 30);
}
END_TEST

Suite *test_suite(void) {
    TCase *tests;
    Suite *suite = suite_of("mistakes", &tests);
    tcase_add_test(tests, the_detector_is_clean);
    tcase_add_loop_test(tests, one_mistake_gives_one_diagnostic, 0, COUNT(mistakes));
    tcase_add_loop_test(tests, as_darknet_fails_only_where_darknet_does, 0, COUNT(mistakes));
    tcase_add_loop_test(tests, a_fix_gives_back_the_network, 0, COUNT(mistakes));
    tcase_add_test(tests, what_stock_takes_is_no_error);
    tcase_add_test(tests, a_network_is_read_again_at_another_size);
    tcase_add_test(tests, separate_mistakes_are_all_found_in_one_pass);
    tcase_add_test(tests, the_sample_files_give_what_their_table_says);
    return suite;
}
