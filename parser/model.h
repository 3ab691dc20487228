/* A network as the parser's stages build it up: outline, keys, shapes, rules and costs. */
#ifndef DC_PARSER_MODEL_H
#define DC_PARSER_MODEL_H

#include "reader.h"
#include "schema.h"

/* A key that the file sets. */
typedef struct dc_value {
    struct dc_value *next;
    const dc_key *key;
    const dc_entry *entry;
    bool unknown;  /* malformed beyond guessing: the default stands in */
    bool doubtful; /* one of two readings */
    int count;     /* numbers: 1 unless it is a list */
    double *numbers;
    const double *stock_numbers; /* as Darknet reads them; null if it does not see the key */
    const char *string;
} dc_value;

enum { DC_ROWS, DC_COLUMNS, DC_AXES };

/* What passes between layers. Channels and size are 0 separately where an error hides them, and in doubt where they
 * rest on a guess. No rule fires on either, which is what keeps one mistake to one error. */
typedef struct dc_flow {
    int channels, extent[DC_AXES];
    int doubt; /* DC_SETS_CHANNELS, DC_SETS_SIZE */
    bool flat; /* Darknet gives it no width or height */
    double step[DC_AXES], field[DC_AXES];
} dc_flow;

typedef struct dc_node {
    dc_layer layer; /* first, so that the public pointer leads back here */
    struct dc_network *network;
    const dc_section *section;
    const dc_fork_section *fork;
    dc_part *part;
    dc_value *values;
    int unknown, doubt;   /* what this layer's own mistakes hide, or put in doubt */
    bool unjoinable;      /* its sources need not, or at no input size can, have its size */
    bool across_channels; /* a pool with maxpool_depth */
    int zoom;             /* a layer with no window multiplies its size by this, or divides by its negative */
    int fixed[DC_AXES];   /* or has this size */
    dc_flow in, out;
    double bytes_per_class;        /* what one more class adds to this layer's part of a .weights file, */
    double bytes_per_class_before; /* and to all the layers before it */
} dc_node;

struct dc_network {
    dc_source source;
    dc_read_options options;
    int size;
    dc_node *nodes; /* nodes[-1] is [net] */
    const char *clean_text;
    struct {
        const dc_node *node; /* the first layer that the input size breaks; it is explained once all are known */
        const char *key, *problem;
        int code;
    } misfit;
    const dc_node *classifier; /* the last [softmax] of a network with no heads */
    bool resnet_reported;
    bool has_unmodelled; /* a section or key that only the host knows */
    bool layout_known;   /* whether every layer's tensors are */
    int64_t saved_bytes, loaded_bytes;
    double bytes_per_class;
    int weighted_classes; /* the number of classes that those are for */
    dc_totals totals;
};

/* The stages, in order. */
dc_status dc_outline(dc_network *network, dc_part *parts);
void dc_split_at_lost_name(dc_source *source, dc_part *part, const dc_section *section);
void dc_bind_keys(dc_node *node);

void dc_set_window(dc_node *node);
void dc_infer_shapes(dc_network *network);
void dc_check_window(dc_node *node);
void dc_check_join(dc_node *node);
void dc_check_options(dc_network *network);
void dc_check_heads(dc_network *network);
void dc_check_training(dc_network *network);
void dc_check_host_section(dc_node *node);
void dc_check_host_keys(dc_node *node);
void dc_check_host_network(dc_network *network);
void dc_leave_unmodelled(dc_node *node, dc_span at);
void dc_measure(dc_network *network);

/* Each fills a value whose key and entry are set. The first reports where Darknet reads it otherwise, and returns
 * false where, under as_darknet, the key counts as not set. The second reports nothing. */
bool dc_read_value(dc_source *source, dc_value *value);
void dc_read_meant_value(dc_source *source, dc_value *value);
void dc_check_range(dc_source *source, dc_value *value);

const dc_value *dc_value_of(const dc_node *node, const char *key); /* null if the file does not set it */
static inline int dc_int(const dc_node *node, const char *key) { return dc_layer_int(&node->layer, key); }
/* Whether Darknet, not seeing this value, ends up with the same. */
bool dc_is_default(const dc_node *node, const dc_value *value);
/* The number that Darknet ends up with, mistakes included. */
double dc_stock_number(const dc_node *node, const char *key);
/* Whether the key, set or not, has a value that no error touches. */
bool dc_sure(const dc_node *node, const char *key);
/* The key's value, or the section's name if the file does not set it. */
dc_span dc_where(const dc_node *node, const char *key);
void dc_complain(const dc_node *node, const char *key, int code, const char *format, ...) DC_PRINTF(4);
/* The fix for the problem just reported, if the file sets that key. */
void dc_fix_number(const dc_node *node, const char *key, double number);
/* The section that holds this line; [net] for any line above the first layer. */
const dc_node *dc_node_at_line(const dc_network *network, int line);
/* Changes to the text that give a key this value, adding its line where it has none. */
void dc_set_text(const dc_node *node, const char *key, const char *text);
void dc_set_number(const dc_node *node, const char *key, double number);
/* Puts what the layer gives (DC_SETS_...) in doubt, if the problem just reported is an error. After a warning the
 * network is still used, so every later rule must run. */
void dc_doubt(dc_node *node, int what);
char *dc_text(const dc_node *node, const char *format, ...) DC_PRINTF(2);

/* Whether a flow's channels or size (DC_SETS_...) can be relied on. */
static inline bool dc_trusted(const dc_flow *flow, int what) {
    return !(flow->doubt & what) && (flow->channels || !(what & DC_SETS_CHANNELS)) &&
           ((flow->extent[DC_ROWS] && flow->extent[DC_COLUMNS]) || !(what & DC_SETS_SIZE));
}
static inline double dc_area(const dc_flow *flow) { return (double)flow->extent[DC_ROWS] * flow->extent[DC_COLUMNS]; }
static inline double dc_volume(const dc_flow *flow) { return dc_area(flow) * flow->channels; }
/* "WxH", in the order of --size. */
const char *dc_size_text(const dc_node *node, const dc_flow *flow);

/* A layer's output along one axis, given `input` from the layer that sets its size; 0 if nothing fits. */
long long dc_extent(const dc_node *node, int axis, long long input);
/* That layer: a route's or a product's first source, else the one before. */
const dc_node *dc_size_source(const dc_node *node);
/* The layer that `key` names by `index`, which may be relative; null, and reported, if it is no earlier layer. */
const dc_node *dc_resolve(const dc_node *node, const char *key, double index);

/* Reports a problem that another input size may cure. Only the first is kept, for dc_explain_size to add those sizes.
 */
void dc_report_size(const dc_node *node, int code, const char *key, const char *problem);
void dc_explain_size(dc_network *network);
/* The smallest multiple of `step` whose own multiples, around the input size, all suit the network; or 0. */
int dc_working_step(dc_network *network, int step);

bool dc_is_head(const dc_node *node);
/* Whether every head has the same anchors and a mask that picks from them. */
bool dc_heads_share_anchors(const dc_network *network);
bool dc_anchor_is_used(const dc_network *network, int anchor);
/* The values that a head takes, for each pixel or (for [detection]) in all, with this many classes. */
double dc_head_inputs(const dc_node *head, double classes);
double dc_inputs_per_class(const dc_node *head);
/* The layer whose filters= or output= sets what reaches `node`, and that key; null if there is none. */
const dc_node *dc_feeder(const dc_node *node, const char **key);

#endif
