/* Whether a .weights file fits a network. The format has no names and no lengths, so its size is the main clue. */
#include "model.h"
#include "sniff.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { CHUNK = 1 << 16, SNIFFED = 256 };

/* Darknet adds this to a variance, so one that has rounded to just below zero does no harm. */
static const float BATCH_NORM_EPSILON = 1e-5F;

typedef struct check {
    const dc_network *network;
    dc_source file; /* for its diagnostics and memory; it has no text */
    FILE *stream;
    dc_weights_options options;
    dc_weights_fit fit;
    int64_t header_bytes, bytes; /* the second without the first */
    float *chunk;
} check;

#define REPORT(c, code, ...) dc_report(&(c)->file, code, (dc_span){0}, __VA_ARGS__)

static const char *describe_layer(check *c, int index) {
    const dc_layer *layer = &c->network->nodes[index].layer;
    return dc_format(&c->file.arena, "layer %d ([%s], %s:%d)", index, dc_layer_type_name(layer->type),
                     c->network->source.name, layer->line);
}

static int64_t end_of(const dc_tensor *tensor) { return tensor->load_offset + 4 * tensor->load_count; }

/* The first tensor that the file does not fill, or null; sets fit.layers. */
static const dc_tensor *find_end(check *c, int layers) {
    for (c->fit.layers = 0; c->fit.layers < layers; c->fit.layers++) {
        const dc_layer *layer = &c->network->nodes[c->fit.layers].layer;
        for (const dc_tensor *tensor = layer->tensors; tensor < layer->tensors + layer->tensor_count; tensor++)
            if (tensor->load_offset >= 0 && end_of(tensor) > c->bytes) return tensor;
    }
    return NULL;
}

/* The count, other than `own`, that gives the file's length when each one adds `unit` bytes; else 0. */
static int count_fitting(const check *c, double own, double unit) {
    double count = unit > 0 ? own + (double)(c->bytes - c->network->loaded_bytes) / unit : 0;
    return count >= 1 && count <= INT_MAX && count == floor(count) ? (int)count : 0;
}

static void report_new_heads(check *c, int classes) {
    enum { MOST_NAMED = 8 };
    const dc_network *network = c->network;
    const char *fresh = "";
    int count = 0;
    for (int i = 0; i < network->size; i++)
        if (network->nodes[i].bytes_per_class > 0 && count++ < MOST_NAMED)
            fresh = dc_format(&c->file.arena, "%s%s%s", fresh, *fresh ? ", " : "", describe_layer(c, i));
    REPORT(c, DC_CODE_WEIGHTS_NEW_HEADS,
           "the file is for this network with %d class%s, where the cfg has %d. Every layer whose shape still fits is "
           "loaded, and %s afresh: %s%s",
           classes, classes == 1 ? "" : "es", network->weighted_classes, count == 1 ? "this one starts" : "these start",
           fresh, count > MOST_NAMED ? ", ..." : "");
    c->fit.other_classes = classes;
    c->fit.layers = network->size;
}

static bool explain_by_classes(check *c) {
    const dc_network *network = c->network;
    int fitting = count_fitting(c, network->weighted_classes, network->bytes_per_class);
    if (!fitting) return false;
    if (c->options.for_training) {
        report_new_heads(c, fitting);
        return true;
    }
    int first = 0;
    while (network->nodes[first].bytes_per_class == 0) first++;
    REPORT(c, DC_CODE_WEIGHTS_CLASSES,
           "the file has %" PRId64 " bytes, not %" PRId64
           ", which fits this network with %d class%s, where the cfg has %d. Darknet loads it without a word, and "
           "misreads everything from %s on. Use 'darkconv edit --classes %d' to run it. Training with darkconv takes "
           "it as it is, and starts the heads afresh; for stock Darknet, keep its first layers with 'darknet partial "
           "%s %s backbone.conv.%d %d'",
           c->fit.file_bytes, c->fit.expected_bytes, fitting, fitting == 1 ? "" : "es", network->weighted_classes,
           describe_layer(c, first), fitting, network->source.name, c->file.name, first, first);
    return true;
}

static bool explain_by_channels(check *c) {
    const dc_node *first = c->network->nodes;
    if (first->layer.type != DC_LAYER_CONVOLUTIONAL) return false;
    int fitting = count_fitting(c, first->in.channels, 4 * pow(first->layer.window.size, 2) * first->out.channels);
    if (!fitting || fitting > 4) return false;
    REPORT(c, DC_CODE_WEIGHTS_CHANNELS,
           "the file has %" PRId64 " bytes, not %" PRId64
           ", which fits this network with channels=%d, where the cfg has %d. Darknet loads it without a word, and "
           "misreads every layer",
           c->fit.file_bytes, c->fit.expected_bytes, fitting, first->in.channels);
    return true;
}

static void explain_short(check *c, const dc_tensor *cut) {
    const dc_layer *layer = &c->network->nodes[c->fit.layers].layer;
    if (cut == layer->tensors && cut->load_offset == c->bytes && c->bytes > 0) {
        const dc_host_rules *host = c->network->source.host;
        const char *use = c->options.need_complete ? ", where the whole network is needed" : " to start training from";
        bool refused = host->needs_whole_weights && !c->options.for_training;
        if (refused) use = dc_format(&c->file.arena, ", which %s refuses", host->title);
        REPORT(c, c->options.need_complete || refused ? DC_CODE_WEIGHTS_SHORT : DC_CODE_WEIGHTS_BACKBONE,
               "the file holds the first %d of %d layers and ends exactly before %s: a backbone%s", c->fit.layers,
               c->network->size, describe_layer(c, c->fit.layers), use);
    } else if (!explain_by_classes(c) && !explain_by_channels(c)) {
        REPORT(c, DC_CODE_WEIGHTS_SHORT,
               "the file is too short: it ends after %" PRId64 " of %" PRId64
               " bytes, in the %s of %s. Darknet loads it without a word and leaves the rest untrained. %s",
               c->fit.file_bytes, c->fit.expected_bytes, cut->name, describe_layer(c, c->fit.layers),
               c->bytes % 4 ? "It was cut off (truncated), most likely in a download; fetch it again"
                            : "It is a cut (truncated) download, or is for another network");
    }
}

/* Darknet skips a dontload layer without skipping its bytes. Returns the first layer that this shifts, or 0. */
static int first_shifted(const dc_network *network) {
    for (int i = 0; i < network->size; i++) {
        const dc_layer *layer = &network->nodes[i].layer;
        for (int k = 0; k < layer->tensor_count; k++)
            if (layer->tensors[k].load_offset >= 0 && layer->tensors[k].load_offset != layer->tensors[k].offset)
                return i + 1;
    }
    return 0;
}

static void explain_long(check *c) {
    const dc_network *network = c->network;
    int shifted = first_shifted(network);
    if (network->saved_bytes != network->loaded_bytes && !shifted) return; /* The rest is meant to be left. */
    if (shifted && c->bytes == network->saved_bytes)
        REPORT(c, DC_CODE_WEIGHTS_LONG,
               "the file holds every layer, but Darknet does not step over what dontload and dontloadscales leave out, "
               "so it misreads everything from %s on; remove those keys",
               describe_layer(c, shifted - 1));
    else if (!explain_by_classes(c) && !explain_by_channels(c))
        REPORT(c, DC_CODE_WEIGHTS_LONG,
               "the file is too long: it has %" PRId64 " bytes, and %" PRId64
               " are left over after the last layer. Darknet loads it without a word, but it is most likely for "
               "another network",
               c->fit.file_bytes, c->fit.file_bytes - c->fit.expected_bytes);
}

int64_t dc_weights_position(const dc_weights_fit *fit, const dc_layer *layer, const dc_tensor *tensor) {
    const dc_node *node = (const dc_node *)layer;
    if (tensor->load_offset < 0 || layer->index >= fit->layers) return -1;
    int64_t position = (int64_t)dc_weights_header_size(&fit->header) + tensor->load_offset;
    if (!fit->other_classes) return position;
    if (node->bytes_per_class > 0) return -1;
    return position + (int64_t)node->bytes_per_class_before * (fit->other_classes - node->network->weighted_classes);
}

typedef struct findings {
    bool not_finite, negative, nonzero;
} findings;

static bool scan_tensor(check *c, int64_t count, findings *found) {
    for (size_t size; count > 0; count -= (int64_t)size) {
        size = count < CHUNK ? (size_t)count : CHUNK;
        if (fread(c->chunk, sizeof(float), size, c->stream) != size) return false;
        int not_finite = 0, negative = 0, nonzero = 0;
        for (size_t i = 0; i < size; i++) {
            not_finite |= !(fabsf(c->chunk[i]) < INFINITY);
            negative |= c->chunk[i] <= -BATCH_NORM_EPSILON;
            nonzero |= c->chunk[i] != 0;
        }
        *found = (findings){found->not_finite || not_finite, found->negative || negative, found->nonzero || nonzero};
    }
    return true;
}

static dc_status scan_values(check *c) {
    int negative = -1, last_nonzero = -1, last = -1;
    c->chunk = dc_allocate(&c->file.arena, CHUNK, sizeof(float));
    for (int i = 0; i < c->fit.layers; i++) {
        const dc_layer *layer = &c->network->nodes[i].layer;
        for (const dc_tensor *tensor = layer->tensors; tensor < layer->tensors + layer->tensor_count; tensor++) {
            findings found = {0};
            int64_t position = dc_weights_position(&c->fit, layer, tensor);
            if (position < 0) continue;
            if (fseeko(c->stream, position, SEEK_SET) != 0 || !scan_tensor(c, tensor->load_count, &found))
                return DC_IO_ERROR;
            if (found.not_finite) {
                REPORT(c, DC_CODE_WEIGHTS_NAN,
                       "the %s of %s hold NaN or infinity, which Darknet loads and spreads to every output; the "
                       "training that saved them had diverged, so go back to an earlier file",
                       tensor->name, describe_layer(c, i));
                return DC_OK;
            }
            if (found.negative && negative < 0 && strcmp(tensor->name, "rolling_variance") == 0) negative = i;
            if (found.nonzero) last_nonzero = i;
            last = i;
        }
    }
    if (negative >= 0)
        REPORT(
            c, DC_CODE_WEIGHTS_VALUES,
            "%s has a negative variance, which gives NaN in inference; the file is damaged, or is for another network",
            describe_layer(c, negative));
    else if (last_nonzero >= 0 && last_nonzero < last)
        REPORT(c, DC_CODE_WEIGHTS_VALUES, "everything after %s is zero; was the download finished?",
               describe_layer(c, last_nonzero));
    return DC_OK;
}

static bool is_text(const char *bytes, size_t size) {
    for (size_t i = 0; i < size; i++)
        if ((unsigned char)bytes[i] < '\t') return false;
    return true;
}

static bool ends_at_layer(const dc_network *network, int64_t bytes) {
    for (const dc_node *node = network->nodes; node < network->nodes + network->size; node++)
        if (node->layer.tensor_count && node->layer.tensors[0].load_offset == bytes) return bytes > 0;
    return bytes == network->loaded_bytes;
}

/* A header's words are small whole numbers, but for the low half of `seen`. As a float, such a word is below 1e-38. */
static bool is_small_integer(const char *bytes) {
    uint32_t word;
    memcpy(&word, bytes, sizeof word);
    return word < 1U << 23;
}

static bool header_could_be(const check *c, const char *start, int real) {
    static const char zeros[12];
    int declared = (int)c->header_bytes;
    if (real == 0)
        return c->fit.file_bytes == c->network->loaded_bytes &&
               (!is_small_integer(start) || memcmp(start, zeros, sizeof zeros) == 0);
    if (!ends_at_layer(c->network, c->fit.file_bytes - real) || !is_small_integer(start)) return false;
    return real < declared ? !is_small_integer(start + declared - 4) : is_small_integer(start + real - 4);
}

/* Converters write the header by hand: with `seen` in the other width, in 64-bit words throughout, or not at all. */
static bool explain_by_header(check *c, const char *start) {
    static const int sizes[] = {0, 16, 20, 24, 32, 40};
    if (!c->network->layout_known || ends_at_layer(c->network, c->bytes)) return false;
    for (int i = 0; i < DC_COUNT(sizes); i++) {
        int real = sizes[i];
        int declared = (int)c->header_bytes;
        if (real == declared || !header_could_be(c, start, real)) continue;
        const dc_weights_header *header = &c->fit.header;
        const char *what =
            real ? dc_format(&c->file.arena, "its header has %d bytes and is marked version %d.%d, which means %d",
                             real, header->major, header->minor, declared)
                 : "it has no header";
        REPORT(c, DC_CODE_WEIGHTS_HEADER,
               "the file is for this network, but %s, so Darknet reads every value %d bytes %s, without a word.%s "
               "'darkconv check %s --weights %s --repair NEW.weights' writes a sound copy",
               what, abs(real - declared), real > declared ? "early" : "late",
               real == 20 ? " Its second integer should be 2." : "", c->network->source.name, c->file.name);
        c->fit.wrong_header = true;
        c->fit.real_header_bytes = real;
        return true;
    }
    return false;
}

static dc_status read_header(check *c) {
    char start[SNIFFED] = {0};
    if (fseeko(c->stream, 0, SEEK_SET) != 0) return DC_IO_ERROR;
    size_t size = fread(start, 1, sizeof start, c->stream);
    if (ferror(c->stream) || fseeko(c->stream, 0, SEEK_END) != 0) return DC_IO_ERROR;
    c->fit.file_bytes = ftello(c->stream);
    bool whole = dc_weights_header_decode(start, size, &c->fit.header) == DC_OK;
    c->header_bytes = whole ? (int64_t)dc_weights_header_size(&c->fit.header) : DC_WEIGHTS_HEADER_MAX;
    c->bytes = c->fit.file_bytes - c->header_bytes;
    c->fit.expected_bytes = c->header_bytes + c->network->loaded_bytes;
    const char *what = dc_foreign_format(start, size);
    if (whole && !what && !is_text(start, size) && explain_by_header(c, start)) return DC_OK;
    if (whole && (dc_plausible_header(&c->fit.header) || (!what && c->bytes == c->network->loaded_bytes))) return DC_OK;
    if (!what)
        what = !size                  ? "empty"
               : is_text(start, size) ? "text; are the arguments in the wrong order?"
               : whole                ? "in some other format, with no Darknet version at its start"
                                      : "cut off (truncated) inside the header";
    REPORT(c, DC_CODE_NOT_WEIGHTS, "this is not a Darknet weights file: it is %s", what);
    return DC_INVALID;
}

static dc_status run(void *context) {
    check *c = context;
    errno = EIO; /* for a file that shrinks while it is read */
    dc_status status = read_header(c);
    if (status != DC_OK) return status;
    if (!c->network->layout_known) {
        bool errors = c->network->source.counts[DC_ERROR] || !c->network->has_unmodelled;
        REPORT(c, DC_CODE_WEIGHTS_UNCHECKED, "not checked, because %s in %s hide how long it should be",
               errors ? "errors" : "layers that darkconv does not model", c->network->source.name);
        return errors ? DC_INVALID : DC_OK;
    }
    bool partial = c->options.cutoff > 0 && c->options.cutoff < c->network->size;
    const dc_tensor *cut = find_end(c, partial ? c->options.cutoff : c->network->size);
    if (c->fit.wrong_header) return c->file.counts[DC_ERROR] ? DC_INVALID : DC_OK;
    if (cut)
        explain_short(c, cut);
    else if (!partial && c->bytes > c->network->loaded_bytes)
        explain_long(c);
    /* Values mean nothing once the file is out of step, unless the caller goes on regardless. */
    if (!c->options.skip_values && !c->file.counts[DC_ERROR]) status = scan_values(c);
    return status == DC_OK && c->file.counts[DC_ERROR] ? DC_INVALID : status;
}

dc_status dc_weights_check_stream(const dc_network *network, FILE *stream, const char *name,
                                  const dc_weights_options *options, dc_diagnostics *diagnostics, dc_weights_fit *fit) {
    check c = {.network = network, .stream = stream};
    if (options) c.options = *options;
    /* A caller that needs every value cannot go on as Darknet would. */
    c.file = (dc_source){
        .name = name, .diagnostics = diagnostics, .as_darknet = network->source.as_darknet && !c.options.need_complete};
    dc_status status = dc_arena_run(&c.file.arena, run, &c);
    if (status == DC_IO_ERROR) dc_unreadable(name, diagnostics);
    dc_arena_free(&c.file.arena);
    if (fit) *fit = c.fit;
    return status;
}

dc_status dc_weights_check(const dc_network *network, const char *path, const dc_weights_options *options,
                           dc_diagnostics *diagnostics, dc_weights_fit *fit) {
    if (fit) *fit = (dc_weights_fit){0};
    FILE *stream = fopen(path, "rbe");
    if (!stream) return dc_unreadable(path, diagnostics);
    dc_status status = dc_weights_check_stream(network, stream, path, options, diagnostics, fit);
    fclose(stream);
    return status;
}
