#include "plugin/alexeyab/lodging.h"

#include "plugin/plans.h"

/* In fields that only stock's passes, or other types of layer, use. */
#define HOST_DISTANCE(l) ((l)->history_size) /* how many layers back; 0 for none */
#define IS_LODGED(l) ((l)->variance_delta[0])
#define FIRST_OF_Z(l) ((l)->mean_delta[0]) /* which the mark displaces */

enum { FARTHEST_HOST = 128 };

/* The last layer to read an output is the first to write its delta. 0 where nothing does. */
static int *find_last_readers(const network *net) {
    int *last_reader = dc_need(calloc(net->n + 1, sizeof *last_reader));
    for (int i = 0; i < net->n; i++)
        for (int k = 0; k < dc_input_count(&net->layers[i]); k++) {
            int source = dc_owner_of(net, dc_nth_input(net, i, k));
            if (source >= 0 && source < i) last_reader[source] = i;
        }
    return last_reader;
}

void dc_lodging_attach(network *net) {
    int *last_reader = find_last_readers(net);
    for (int i = 0; i < net->n; i++) {
        layer *l = &net->layers[i];
        if (!dc_conv_is_ours(l) || !l->mean_delta || l->share_layer || l->antialiasing || l->onlyforward) continue;
        const layer *best = NULL;
        for (int j = i - 1; j >= 0 && j >= i - FARTHEST_HOST; j--) {
            const layer *host = &net->layers[j];
            bool idle = last_reader[j] && last_reader[j] < i && host->delta && !host->onlyforward;
            if (idle && host->outputs >= l->outputs && (!best || host->outputs < best->outputs)) best = host;
        }
        HOST_DISTANCE(l) = best ? (int)(l - best) : 0;
        if (best) last_reader[best - net->layers] = 0; /* taken */
    }
    free(last_reader);
}

static bool may_lodge(const layer *l) { return HOST_DISTANCE(l) && l->batch_normalize; }

/* The host's delta if it is still unwritten; else null. */
static float *vacancy(const layer *l, const network *net) {
    if (!net->layers || l->index >= net->n || net->layers[l->index].output != l->output) return NULL;
    const layer *host = &net->layers[l->index - HOST_DISTANCE(l)];
    return dc_all_outputs(host) >= dc_all_outputs(l) && dc_delta_is_unwritten(host->delta) ? host->delta : NULL;
}

void dc_lodging_forward(const layer *l, const network_state *state, dc_conv_view *view, float *y) {
    float *room = may_lodge(l) ? vacancy(l, &state->net) : NULL;
    if (may_lodge(l)) IS_LODGED(l) = room ? 1 : 0;
    if (room) view->saved.z = room;
    dc_view_forward(view, state->input, y);
    if (!room) return;
    FIRST_OF_Z(l) = room[0];
    dc_delta_mark_unwritten(room);
}

static void make_z_again(const dc_conv_view *view, const float *x) {
    dc_plan_loan loan = dc_plan_borrow(&view->shape, view->index);
    dc_require(dc_forward(loan.plan, x, view->block.weights, view->saved.z, DC_OVERWRITE), view->index);
    dc_plan_return(loan);
}

void dc_lodging_backward(const layer *l, const network_state *state, dc_conv_view *view, dc_write dx_mode) {
    bool lodged = may_lodge(l) && IS_LODGED(l) != 0;
    float *room = lodged ? vacancy(l, &state->net) : NULL;
    if (room) {
        room[0] = FIRST_OF_Z(l);
        view->saved.z = room;
    } else if (lodged) {
        make_z_again(view, state->input);
    }
    dc_view_backward(view, state->input, l->delta, state->delta, dx_mode);
    if (room) dc_delta_mark_unwritten(room);
}
