#include "layers/random_network.h"

#include "layers/random.h"

#include <stdarg.h>
#include <stdio.h>

typedef struct shape {
    int c, h, w;
} shape;

typedef struct draft {
    FILE *cfg;
    bool resizable;
    int count;
    shape last, outputs[128];
} draft;

#define PICK(names) (names)[random_int(0, sizeof(names) / sizeof *(names)-1)]

static const char *activation(void) {
    static const char *const names[] = {"linear",   "leaky", "relu",  "relu6",   "mish",  "hard_mish", "swish",
                                        "logistic", "loggy", "tanh",  "gelu",    "elu",   "selu",      "relie",
                                        "ramp",     "plse",  "stair", "hardtan", "lhtan", "revleaky"};
    static const char *const across_channels[] = {"normalize_channels", "normalize_channels_softmax",
                                                  "normalize_channels_softmax_maxval"};
    return one_in(16) ? PICK(across_channels) : PICK(names);
}

static const char *often_linear(void) { return one_in(2) ? "linear" : activation(); }

/* Appends a section; further keys may follow it. */
__attribute__((format(printf, 3, 4))) static void add(draft *d, shape output, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    /* NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): it loses va_start when given several files */
    vfprintf(d->cfg, format, arguments);
    va_end(arguments);
    d->last = d->outputs[d->count++] = output;
}

/* An earlier layer, or the last, whose maps are the size of the last one's. */
static int partner(const draft *d, bool same_channels) {
    for (;;) {
        int index = random_int(0, d->count - 1);
        shape s = d->outputs[index];
        if (s.h == d->last.h && s.w == d->last.w && (!same_channels || s.c == d->last.c)) return index;
    }
}

static int stride_for(const draft *d, int extent) {
    return extent < 6 || !one_in(3) ? 1 : d->resizable ? 2 : random_int(2, 3);
}

/* Antialiasing of the second kind takes a pixel off, which other sizes would not do in proportion. */
static shape strided(shape s, int stride_y, int stride_x, int antialiasing) {
    int lost = antialiasing == 2 ? 2 : 1;
    return (shape){s.c, (s.h - lost) / stride_y + 1, (s.w - lost) / stride_x + 1};
}

static int antialiasing_for(const draft *d) {
    return d->last.h < 4 || d->last.w < 4 || !one_in(6) ? 0 : d->resizable ? 1 : random_int(1, 2);
}

static void pointwise(draft *d, int filters, const char *kind) {
    add(d, (shape){filters, d->last.h, d->last.w}, "[convolutional]\nfilters=%d\nsize=1\nactivation=%s\n", filters,
        kind);
}

static void convolution(draft *d) {
    int groups = one_in(4) ? d->last.c : d->last.c % 2 == 0 && one_in(3) ? 2 : 1, size = 1 + 2 * random_int(0, 2);
    int stride_y = stride_for(d, d->last.h), stride_x = stride_for(d, d->last.w), antialiasing = antialiasing_for(d);
    shape output = strided(d->last, stride_y, stride_x, antialiasing);
    output.c = groups * (groups > 2 ? 1 : random_int(2, 5));
    add(d, output,
        "[convolutional]\nfilters=%d\ngroups=%d\nsize=%d\npad=1\nstride_y=%d\nstride_x=%d\nantialiasing=%d\n", output.c,
        groups, size, stride_y, stride_x, antialiasing);
    fprintf(d->cfg, "batch_normalize=%d\n", random_int(0, 1));
    if (size == 3 && one_in(4)) fputs("dilation=2\n", d->cfg);
    fprintf(d->cfg, "activation=%s\n", activation());
}

static void shared_convolutions(draft *d) {
    int normalize = random_int(0, 1);
    for (int i = 0; i < 2; i++)
        add(d, d->last, "[convolutional]\nfilters=%d\nsize=3\npad=1\nbatch_normalize=%d\nactivation=%s\n%s", d->last.c,
            normalize, activation(), i ? "share_index=-1\n" : "");
}

static void pool(draft *d) {
    bool average = one_in(3);
    int size = random_int(2, 5), stride_y = stride_for(d, d->last.h), stride_x = stride_for(d, d->last.w);
    int antialiasing = average ? 0 : antialiasing_for(d);
    if (d->last.h >= 4 && d->last.w >= 4 && one_in(3)) size = stride_y = stride_x = 2;
    int padding = d->resizable || antialiasing || size > d->last.h || size > d->last.w ? size - 1 : random_int(0, size);
    shape padded = {d->last.c, d->last.h + padding - size + 1, d->last.w + padding - size + 1};
    add(d, strided(padded, stride_y, stride_x, antialiasing), "[%s]\nsize=%d\nstride_y=%d\nstride_x=%d\npadding=%d\n",
        average ? "local_avgpool" : "maxpool", size, stride_y, stride_x, padding);
    if (antialiasing) fprintf(d->cfg, "antialiasing=%d\n", antialiasing);
}

static void pool_over_channels(draft *d) {
    int channels = random_int(1, d->last.c);
    while (d->last.c % channels) channels--;
    add(d, (shape){channels, d->last.h, d->last.w}, "[maxpool]\nmaxpool_depth=1\nout_channels=%d\nstride=2\n",
        channels);
}

static void route(draft *d) {
    int first = one_in(2) ? d->count - 1 : partner(d, false), second = partner(d, false);
    int groups = d->outputs[first].c % 2 == 0 && d->outputs[second].c % 2 == 0 ? random_int(1, 2) : 1;
    shape output = {(d->outputs[first].c + d->outputs[second].c) / groups, d->last.h, d->last.w};
    add(d, output, "[route]\nlayers=%d,%d\ngroups=%d\ngroup_id=%d\n", first, second, groups, random_int(0, groups - 1));
}

static void shortcut(draft *d) {
    static const char *const types[] = {"per_feature", "per_channel"}, *const normalizations[] = {"relu", "softmax"};
    int first = partner(d, false), second = partner(d, false);
    add(d, d->last, "[shortcut]\nactivation=%s\nfrom=%d", often_linear(), first);
    if (one_in(3)) fprintf(d->cfg, ",%d", second);
    fputc('\n', d->cfg);
    if (one_in(2)) return;
    fprintf(d->cfg, "weights_type=%s\n", PICK(types));
    fprintf(d->cfg, "weights_normalization=%s\n", PICK(normalizations));
}

static void squeeze_and_excite(draft *d) {
    shape gated = d->last;
    add(d, (shape){gated.c, 1, 1}, "[avgpool]\n");
    pointwise(d, gated.c, "logistic");
    add(d, gated, "[scale_channels]\nfrom=-3\nactivation=%s\n", often_linear());
}

static void gate_pixels(draft *d) {
    shape gated = d->last;
    pointwise(d, 1, "logistic");
    add(d, gated, "[scale_channels]\nfrom=-2\nscale_wh=1\nactivation=%s\n", often_linear());
}

static void sam(draft *d) {
    int source = partner(d, true);
    add(d, d->last, "[sam]\nfrom=%d\nactivation=%s\n", source, often_linear());
}

static void resample(draft *d) {
    shape s = d->last;
    int stride = d->resizable ? 2 : random_int(2, 3);
    bool shrink = s.h >= 6 && s.w >= 6;
    if (!shrink && s.h * s.w > 64) return;
    add(d, shrink ? (shape){s.c, s.h / stride, s.w / stride} : (shape){s.c, s.h * stride, s.w * stride},
        "[upsample]\nstride=%d\nscale=%g\n", shrink ? -stride : stride, shrink ? 0.3 : 1.5);
}

static void reorg(draft *d) {
    if (d->last.h % 2 || d->last.w % 2 || d->last.h < 4 || d->last.w < 4) return;
    if (d->last.c != 4) pointwise(d, 4, "leaky");
    add(d, (shape){16, d->last.h / 2, d->last.w / 2}, "[%s]\nstride=2\n", one_in(2) ? "reorg" : "reorg3d");
}

static void batchnorm(draft *d) { add(d, d->last, "[batchnorm]\n"); }
static void dropout(draft *d) { add(d, d->last, "[dropout]\nprobability=0.25\n"); }

/* Darknet's norms go negative on large inputs, hence the tanh. */
static void response_normalization(draft *d) {
    pointwise(d, 5, "tanh");
    add(d, d->last, "[normalization]\nsize=%d\nalpha=0.4\n", random_int(2, 5));
}

static void activation_layer(draft *d) { add(d, d->last, "[activation]\nactivation=%s\n", activation()); }

static void local(draft *d) {
    int filters = random_int(2, 3), size = random_int(1, 5);
    add(d, (shape){filters, d->last.h, d->last.w}, "[local]\nfilters=%d\nsize=%d\nstride=1\npad=1\nactivation=%s\n",
        filters, size, activation());
}

static void crop(draft *d) {
    if (d->last.h < 5 || d->last.w < 5) return;
    shape s = {d->last.c, d->last.h - 1, d->last.w - 2};
    add(d, s, "[crop]\ncrop_height=%d\ncrop_width=%d\nflip=1\nnoadjust=%d\n", s.h, s.w, random_int(0, 1));
}

static void connected(draft *d, int outputs, const char *kind) {
    add(d, (shape){outputs, 1, 1}, "[connected]\noutput=%d\nbatch_normalize=%d\nactivation=%s\n", outputs, one_in(3),
        kind);
}

static void classifier(draft *d) {
    if (one_in(2)) add(d, (shape){d->last.c, 1, 1}, "[avgpool]\n");
    connected(d, 8, activation());
    if (one_in(4)) add(d, d->last, "[softmax]\nnoloss=1\ngroups=2\ntemperature=0.7\n");
    if (one_in(3)) dropout(d);
    connected(d, 6, often_linear());
    if (one_in(2))
        fputs("[cost]\n", d->cfg);
    else
        fprintf(d->cfg, "[softmax]\ngroups=%d\ntemperature=%g\n", random_int(1, 2), one_in(2) ? 1 : 2.5);
}

typedef void section_fn(draft *d);

static void add_body(draft *d) {
    static section_fn *const resizable[] = {convolution,
                                            convolution,
                                            convolution,
                                            shared_convolutions,
                                            pool,
                                            pool,
                                            pool_over_channels,
                                            route,
                                            route,
                                            shortcut,
                                            shortcut,
                                            sam,
                                            resample,
                                            reorg,
                                            gate_pixels,
                                            squeeze_and_excite,
                                            batchnorm,
                                            dropout,
                                            response_normalization};
    static section_fn *const fixed[] = {activation_layer, local, crop};
    (one_in(6) ? pool : convolution)(d);
    for (int i = random_int(4, 9); i > 0; i--) {
        if (d->last.c > 16) pointwise(d, 6, activation());
        (!d->resizable && one_in(6) ? PICK(fixed) : PICK(resizable))(d);
    }
}

char *random_cfg(bool resizable) {
    char *text;
    size_t length;
    draft d = {.cfg = open_memstream(&text, &length), .resizable = resizable, .last = {3, 16, 16}};
    if (!resizable) d.last.h = random_int(7, 14), d.last.w = random_int(7, 20);
    fprintf(d.cfg, "[net]\nbatch=4\nchannels=3\nheight=%d\nwidth=%d\nmomentum=0\ndecay=0\n", d.last.h, d.last.w);
    add_body(&d);
    if (resizable || one_in(2)) {
        pointwise(&d, 3, "linear");
        fputs("[cost]\n", d.cfg);
    } else {
        classifier(&d);
    }
    fclose(d.cfg);
    return text;
}
