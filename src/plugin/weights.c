/* Loading weights into a host's network: checked, and for training even if they are for other classes. */
#include "plugin/weights.h"

#include "plugin/adapter/adapter.h"
#include "plugin/files.h"
#include "plugin/plugin.h"

#include <errno.h>

static void copy_bytes(FILE *from, int64_t position, int64_t size, FILE *to, const char *path) {
    char chunk[BUFSIZ];
    bool copied = fseeko(from, position, SEEK_SET) == 0;
    for (size_t count; copied && size > 0; size -= (int64_t)count) {
        count = size < BUFSIZ ? (size_t)size : BUFSIZ;
        copied = fread(chunk, 1, count, from) == count && fwrite(chunk, 1, count, to) == count;
    }
    if (!copied) dc_fatal("cannot read all of %s", path);
}

/* The file without the layers whose shape follows the classes, which get `dontload` so that Darknet skips them.
 * With new heads this is a new run, so it has seen no images. */
static FILE *leave_out_heads(network *net, const dc_checked_weights *checked, const char *path) {
    FILE *file = fopen(path, "rbe");
    if (!file) dc_fatal("cannot read %s: %s", path, strerror(errno));
    FILE *rest = dc_need(fmemopen(NULL, checked->fit.file_bytes, "w+"));
    dc_weights_header header = checked->fit.header;
    header.seen = 0;
    unsigned char bytes[DC_WEIGHTS_HEADER_MAX];
    fwrite(bytes, 1, dc_weights_header_encode(&header, bytes), rest);
    for (int i = 0; i < net->n; i++) {
        const dc_layer *l = dc_network_layer(checked->network, i);
        for (const dc_tensor *tensor = l->tensors; tensor < l->tensors + l->tensor_count; tensor++) {
            int64_t position = dc_weights_position(&checked->fit, l, tensor);
            if (position >= 0) copy_bytes(file, position, tensor->load_count * (int64_t)sizeof(float), rest, path);
            if (position < 0 && tensor->load_offset >= 0) net->layers[i].dontload = true;
        }
    }
    fclose(file);
    rewind(rest);
    return rest;
}

static void load_all_but_heads(dc_stock_loader *load, network *net, const dc_checked_weights *checked, char *path) {
    int *dontload = dc_need(calloc(net->n, sizeof *dontload));
    for (int i = 0; i < net->n; i++) dontload[i] = net->layers[i].dontload;
    dc_expect_checked_weights(leave_out_heads(net, checked, path));
    load(net, path, net->n);
    for (int i = 0; i < net->n; i++) net->layers[i].dontload = dontload[i];
    free(dontload);
}

void dc_load_weights(dc_stock_loader *load, network *net, char *path, int cutoff, bool for_training) {
    if (!dc_plugin_enabled() || net->n < 1 || cutoff < 1) return load(net, path, cutoff);
    int errno_before = errno;
    dc_weights_options options = {.cutoff = cutoff < net->n ? cutoff : 0, .for_training = for_training};
    dc_checked_weights checked = dc_check_weights(dc_cfg_of(net), path, options);
    if (checked.fit.other_classes) {
        load_all_but_heads(load, net, &checked, path);
    } else {
        dc_expect_checked_weights(NULL);
        load(net, path, cutoff);
    }
    dc_network_destroy(checked.network);
    errno = errno_before; /* Darknet's fatal messages end with it. */
}
