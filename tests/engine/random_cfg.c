/* Layers are proposed at random, and the parser says which of them fit. */
#include "engine/random_cfg.h"

#include "base/random.h"

#include <darkconv/block.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

typedef struct builder {
    uint64_t *random;
    random_cfg_rules rules;
    random_cfg *cfg;
    dc_network *network; /* of the layers accepted so far */
    dc_shape input;
    double most_flops;
    bool whole_vectors; /* channel counts are multiples of 8, as in most real networks */
    bool freezes, has_cost;
} builder;

static int between(const builder *b, int low, int high) { return dc_random_between(b->random, low, high); }
static bool one_in(const builder *b, int n) { return between(b, 1, n) == 1; }

#define PICK(b, type, ...)                                                                                             \
    ((const type[]){__VA_ARGS__}[between(b, 0, sizeof((const type[]){__VA_ARGS__}) / sizeof(type) - 1)])
typedef char *word;

DC_PRINTF(2) static void add(const builder *b, const char *format, ...) {
    size_t used = strlen(b->cfg->text);
    va_list args;
    va_start(args, format);
    vsnprintf(b->cfg->text + used, sizeof b->cfg->text - used, format, args);
    va_end(args);
}

static int size_of(const builder *b) { return b->network ? dc_network_size(b->network) : 0; }
static const dc_layer *layer_at(const builder *b, int index) { return dc_network_layer(b->network, index); }
static dc_shape last_shape(const builder *b) { return b->network ? layer_at(b, size_of(b) - 1)->output : b->input; }

static int some_channels(const builder *b) {
    if (b->whole_vectors || one_in(b, 3)) return PICK(b, int, 8, 16, 16, 24, 32, 32, 40, 48, 64, 72, 96);
    return one_in(b, 2) ? between(b, 1, 12) : between(b, 13, 50);
}

static const char *any_activation(const builder *b) {
    if (!one_in(b, 6)) return PICK(b, word, "leaky", "leaky", "linear", "linear", "mish", "swish", "relu", "relu6");
    dc_activation activation = (dc_activation)between(b, 0, DC_ACTIVATION_COUNT - 1);
    return dc_activation_name(activation == DC_STAIR ? DC_LOGISTIC : activation); /* a stair's jumps magnify rounding */
}

static const char *join_activation(const builder *b) {
    return one_in(b, 2) ? "linear" : PICK(b, word, "leaky", "leaky", "relu", "mish", "swish", "logistic");
}

static void add_freezing(const builder *b) {
    if (!b->freezes || !one_in(b, 4)) return;
    if (b->has_cost || one_in(b, 2))
        add(b, "%s\n", PICK(b, word, "dont_update=5", "onlyforward=1"));
    else
        add(b, "%s\n", PICK(b, word, "stopbackward=1", "stopbackward=5", "train_only_bn=1"));
}

static void add_convolution(const builder *b, int filters, int size, int groups, const char *activation) {
    dc_shape in = last_shape(b);
    add(b, "\n[convolutional]\nfilters=%d\nsize=%d\ngroups=%d\nactivation=%s\n", filters, size, groups, activation);
    if (in.h * in.w > 1 && !one_in(b, 4)) add(b, "batch_normalize=1\n");
    add_freezing(b);
}

static void propose_convolution(const builder *b) {
    int channels = last_shape(b).c, filters = some_channels(b), groups = 1;
    int size = PICK(b, int, 1, 1, 1, 3, 3, 3, 3, 5);
    int per_group = PICK(b, int, 4, 4, 6, 8, 12, 16, 32);
    if (one_in(b, 4)) { /* depthwise */
        groups = channels;
        filters = one_in(b, 8) ? 2 * channels : channels;
        size = PICK(b, int, 3, 3, 5);
    } else if (channels % per_group == 0 && one_in(b, 2)) {
        groups = channels / per_group;
        filters = groups * (one_in(b, 3) ? PICK(b, int, 2, 4, 8, 16) : per_group);
    }
    if (one_in(b, 20)) size = PICK(b, int, 2, 4, 7);
    const char *activation = any_activation(b);
    add_convolution(b, filters, size, groups, activation);
    if (!one_in(b, 12)) add(b, "pad=1\n");
    if (one_in(b, size == 1 ? 15 : 5))
        add(b, "%s\n", PICK(b, word, "stride=2", "stride=2", "stride=2", "stride=2", "stride=3", "stride_x=2"));
    else if (size == 3 && one_in(b, 8))
        add(b, "dilation=%d\n", between(b, 2, 3));
}

static void propose_shared(const builder *b) {
    const dc_layer *owner = layer_at(b, between(b, 0, size_of(b) - 1));
    if (owner->type != DC_LAYER_CONVOLUTIONAL) return;
    if (owner->input.c != last_shape(b).c) add_convolution(b, owner->input.c, 1, 1, "swish");
    add(b, "\n[convolutional]\nshare_index=%d\nfilters=%d\nsize=%d\ngroups=%d\nbatch_normalize=%d\npad=1\n",
        owner->index, owner->output.c, owner->window.size, owner->window.groups, owner->batch_normalize);
    add(b, "activation=%s\n", PICK(b, word, "linear", "mish", "swish"));
    add_freezing(b);
}

/* Darknet's [dropout] rewrites the layer before it, so nothing else is made to read that one. */
static bool is_readable(const builder *b, int index) {
    const dc_layer *next = layer_at(b, index + 1);
    return layer_at(b, index)->type != DC_LAYER_COST && !(next && next->type == DC_LAYER_DROPOUT);
}

/* A random layer with this height and width, and these channels unless they are 0; else the last layer. */
static int find_source(const builder *b, dc_shape like) {
    for (int tries = 0; tries < 20; tries++) {
        int index = between(b, 0, size_of(b) - 1);
        dc_shape shape = layer_at(b, index)->output;
        bool fits = shape.h == like.h && shape.w == like.w && (!like.c || shape.c == like.c);
        if (fits && is_readable(b, index) && (index < size_of(b) - 1 || one_in(b, 4))) return index;
    }
    return size_of(b) - 1;
}

static void propose_route(const builder *b) {
    dc_shape like = {.h = last_shape(b).h, .w = last_shape(b).w};
    int count = PICK(b, int, 1, 2, 2, 2, 3, 4), place_of_last = between(b, 0, count - 1);
    add(b, "\n[route]\nlayers=");
    for (int i = 0; i < count; i++)
        add(b, "%s%d", i ? "," : "", i == place_of_last && !one_in(b, 5) ? size_of(b) - 1 : find_source(b, like));
    add(b, "\n");
    if (!one_in(b, count == 1 ? 2 : 6)) return;
    int groups = PICK(b, int, 2, 2, 2, 3, 4);
    add(b, "groups=%d\ngroup_id=%d\n", groups, between(b, 0, groups - 1));
}

static void add_branch(const builder *b, int from) {
    if (is_readable(b, from)) add(b, "\n[route]\nlayers=%d\n", from);
}

static void propose_shortcut(const builder *b) {
    dc_shape like = last_shape(b);
    if (one_in(b, 3)) like.c = 0;
    add(b, "\n[shortcut]\nfrom=%d", find_source(b, like));
    if (one_in(b, 6)) add(b, ",%d", find_source(b, like));
    add(b, "\nactivation=%s\n", join_activation(b));
    if (one_in(b, 8)) add(b, "weights_type=%s\n", PICK(b, word, "per_feature", "per_channel"));
}

static void propose_residual(const builder *b) {
    int from = size_of(b) - 1, inner = some_channels(b);
    add_convolution(b, inner, 1, 1, any_activation(b));
    bool inverted = one_in(b, 2);
    if (inverted) {
        add_convolution(b, inner, 3, inner, any_activation(b));
        add(b, "pad=1\n");
    }
    add_convolution(b, last_shape(b).c, inverted ? 1 : 3, 1, inverted ? "linear" : any_activation(b));
    add(b, "pad=1\n");
    if (b->rules.dropout && one_in(b, 3)) add(b, "\n[dropout]\nprobability=.25\n");
    add(b, "\n[shortcut]\nfrom=%d\nactivation=%s\n", from, join_activation(b));
}

static void propose_gate(const builder *b) {
    int from = size_of(b) - 1, channels = last_shape(b).c;
    static const char *const pointwise = "\n[convolutional]\nsize=1\nfilters=";
    if (one_in(b, 2)) { /* squeeze and excite */
        add(b, "\n[avgpool]\n%s%d\nactivation=swish\n", pointwise, some_channels(b));
        add(b, "%s%d\nactivation=logistic\n\n[scale_channels]\n", pointwise, channels);
    } else if (one_in(b, 4)) {
        add(b, "%s1\nactivation=logistic\n\n[scale_channels]\nscale_wh=1\n", pointwise);
    } else {
        add_convolution(b, channels, 1, 1, "logistic");
        add(b, "\n[sam]\n");
    }
    add(b, "from=%d\n", from);
    if (one_in(b, 4)) add(b, "activation=%s\n", PICK(b, word, "swish", "logistic", "tanh"));
}

static void propose_pool(const builder *b) {
    dc_shape in = last_shape(b);
    bool largest = !one_in(b, 4) && in.c * in.h * in.w * b->cfg->batch < 12000; /* or some maximum is too near a tie */
    int stride = between(b, 1, 2);
    int size = stride == 1 ? PICK(b, int, 2, 3, 5, 9) : PICK(b, int, 2, 2, 3);
    add(b, "\n[%s]\nsize=%d\nstride=%d\n", largest ? "maxpool" : "local_avgpool", size, stride);
}

static void propose_upsample(const builder *b) {
    add(b, "\n[upsample]\nstride=%d\n", one_in(b, 6) ? 3 : 2);
    if (one_in(b, 4)) add(b, "scale=.5\n");
}

static void propose_rare(builder *b) {
    dc_layer_type last = layer_at(b, size_of(b) - 1)->type;
    switch (between(b, 0, 6)) {
    case 0: add(b, "\n[activation]\nactivation=%s\n", join_activation(b)); break;
    case 1: add(b, "\n[batchnorm]\n"); break;
    case 2: add(b, "\n[empty]\n"); break;
    case 3:                               /* a loss in the middle, as in a detector with several heads */
        if (b->rules.ends_in_cost) break; /* the public engine wants all its losses of one size */
        add(b, "\n[cost]\nscale=.5\n\n[route]\nlayers=%d\n", find_source(b, last_shape(b)));
        b->has_cost = true;
        break;
    case 4: add_branch(b, between(b, 0, size_of(b) - 1)); break;
    default:
        if (b->rules.dropout && last != DC_LAYER_EMPTY && last != DC_LAYER_DROPOUT)
            add(b, "\n[dropout]\nprobability=.4\n");
    }
}

static void propose(builder *b) {
    int choice = b->network ? between(b, 0, 21) : 0;
    if (choice < 7)
        propose_convolution(b);
    else if (choice < 11)
        propose_route(b);
    else if (choice < 13)
        propose_shortcut(b);
    else if (choice < 15)
        propose_residual(b);
    else if (choice < 17)
        propose_pool(b);
    else if (choice < 18)
        propose_upsample(b);
    else if (choice < 19)
        propose_gate(b);
    else if (choice < 20)
        propose_shared(b);
    else
        propose_rare(b);
}

/* Small enough for the twin, and with enough values in each batch norm for its gradient to be well conditioned. */
static bool is_suitable(const builder *b, const dc_network *network) {
    for (int i = 0; i < dc_network_size(network); i++) {
        const dc_layer *layer = dc_network_layer(network, i);
        int per_channel = layer->output.h * layer->output.w * b->cfg->batch;
        if ((layer->batch_normalize || layer->type == DC_LAYER_BATCHNORM) && per_channel < 12) return false;
        if (per_channel * layer->output.c > 80000 || layer->output.c > 200) return false;
    }
    return dc_network_totals(network).flops * b->cfg->batch < b->most_flops;
}

/* Null unless the text so far makes a suitable network at this size. */
static dc_network *parse(const builder *b, int width, int height) {
    dc_read_options options = {.width = width, .height = height};
    dc_network *network;
    dc_status status = dc_network_parse(b->cfg->text, strlen(b->cfg->text), "random.cfg", &options, NULL, &network);
    if (status == DC_OK && is_suitable(b, network)) return network;
    dc_network_destroy(network);
    return NULL;
}

/* Takes back the text after `accepted` characters, unless it works at both sizes. */
static void settle(builder *b, size_t accepted) {
    dc_network *network = parse(b, 0, 0);
    dc_network *other = network ? parse(b, b->cfg->other_width, b->cfg->other_height) : NULL;
    if (other) {
        dc_network_destroy(b->network);
        b->network = network;
    } else {
        dc_network_destroy(network);
        b->cfg->text[accepted] = '\0';
    }
    dc_network_destroy(other);
}

static int some_side(const builder *b, bool large) {
    int side = large ? between(b, 14, 34) : between(b, 4, 15);
    return one_in(b, 2) ? side / 4 * 4 : side;
}

void make_random_cfg(uint64_t *random, random_cfg_rules rules, random_cfg *out) {
    builder b = {.random = random, .rules = rules, .cfg = out};
    bool large = one_in(&b, 4);
    b.most_flops = large ? 40e6 : 10e6;
    b.whole_vectors = one_in(&b, 2);
    b.freezes = one_in(&b, 4);
    b.input.c = PICK(&b, int, 1, 3, 3, 3, 4, 8, 16, 19);
    b.input.h = some_side(&b, large);
    b.input.w = some_side(&b, large);
    out->batch = PICK(&b, int, 1, 2, 2, 3, 4);
    out->other_height = b.input.h + 4 * between(&b, 0, 1);
    out->other_width = b.input.w > 8 && one_in(&b, 2) ? b.input.w - 4 : b.input.w + 4;
    out->text[0] = '\0';
    add(&b, "[net]\nbatch=%d\nwidth=%d\nheight=%d\nchannels=%d\n", out->batch, b.input.w, b.input.h, b.input.c);

    int wanted = between(&b, 3, 18);
    for (int tries = 0; !b.network || (size_of(&b) < wanted && tries < 60); tries++) {
        size_t accepted = strlen(out->text);
        propose(&b);
        settle(&b, accepted);
    }
    if (one_in(&b, 6)) {
        size_t accepted = strlen(out->text);
        add(&b, "\n[avgpool]\n\n[connected]\noutput=%d\n", some_channels(&b));
        add(&b, "activation=%s\n", any_activation(&b));
        settle(&b, accepted);
    }
    if (rules.ends_in_cost) add(&b, "\n[cost]\n");
    if (rules.ends_in_cost && one_in(&b, 3))
        add(&b, "\n[route]\nlayers=-2\n\n[activation]\nactivation=tanh\n\n[cost]\nscale=2\n");
    dc_network_destroy(b.network);
}
