/* Between the iterations of a train command: stopping when asked to or when training diverges, and validating. */
#include "plugin/run/run.h"

#include "plugin/files.h"
#include "train/checkpoint.h"

#include <math.h>
#include <signal.h>
#include <unistd.h>

/* Darknet's, from headers that it does not install. */
void save_weights(network net, char *path);
void sync_nets(network *nets, int count, int interval);
void cuda_free(float *array);

static bool is_finite(const float *values, size_t count) { return !values || dc_all_finite(values, count); }

/* A NaN in a layer's input or delta reaches these few values in the same iteration. */
static bool filters_are_finite(const layer *l) {
    if (l->type != CONVOLUTIONAL && l->type != CONNECTED) return true;
    size_t filters = l->type == CONNECTED ? l->outputs : l->n;
    return is_finite(l->biases, filters) && is_finite(l->scales, filters) && is_finite(l->rolling_variance, filters);
}

static void require_finite(const network *net) {
    for (const layer *l = net->layers; l < net->layers + net->n; l++)
        if (!filters_are_finite(l)) dc_stop_diverged(dc_run_last_path());
}

static void pull_biases(const network *net) {
    for (const layer *l = net->layers; l < net->layers + net->n; l++)
        if (l->type == CONVOLUTIONAL && l->biases_gpu) DC_STOCK(cuda_pull_array)(l->biases_gpu, l->biases, l->n);
}

static void on_signal(int signal_number) {
    static const char message[] = "\ndarkconv: saving after this iteration; a second signal stops at once\n";
    bool first = !dc_stop_requested();
    dc_stop_request(signal_number);
    if (first && write(STDERR_FILENO, message, sizeof message - 1) < 0) return;
}

/* A signal that is ignored, as Ctrl-C is in a background job, stays so. */
static void catch_signal(int signal_number) {
    struct sigaction action;
    if (sigaction(signal_number, NULL, &action) != 0 || action.sa_handler != SIG_DFL) return;
    sigaction(signal_number, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESTART}, NULL);
}

static void stop_if_asked(network *nets, int count) {
    if (!dc_stop_requested()) return;
    if (count > 1) DC_STOCK(sync_nets)(nets, count, 0);
    char *last = dc_run_last_path();
    dc_expect_save();
    DC_STOCK(save_weights)(nets[0], last);
    dc_notice("stopped after iteration %d. To go on, train from %s, without -clear", *nets[0].cur_iteration, last);
    fflush(NULL);
    dc_stop_now(dc_stop_requested());
}

/* Until the first iteration there is nothing to save, and a signal ends the process as usual. */
static void before_iteration(network *nets, int count) {
    if (!dc_in_run()) return;
    catch_signal(SIGINT);
    catch_signal(SIGTERM);
    stop_if_asked(nets, count);
}

/* A loss that is not finite does not stop the run by itself: Darknet reports such losses for sound weights too. */
static float after_iteration(network *nets, int count, float loss) {
    if (!dc_in_run()) return loss;
    dc_note_iteration(*nets[0].cur_iteration);
    if (!isfinite(loss)) pull_biases(&nets[0]);
    require_finite(&nets[0]);
    stop_if_asked(nets, count);
    return loss;
}

DC_HOOK(float, train_network, (network net, data batch)) {
    before_iteration(&net, 1);
    return after_iteration(&net, 1, DC_STOCK(train_network)(net, batch));
}

DC_HOOK(float, train_network_waitkey, (network net, data batch, int wait_key)) {
    before_iteration(&net, 1);
    return after_iteration(&net, 1, DC_STOCK(train_network_waitkey)(net, batch, wait_key));
}

DC_HOOK(float, train_networks, (network * nets, int count, data batch, int interval)) {
    before_iteration(nets, count);
    return after_iteration(nets, count, DC_STOCK(train_networks)(nets, count, batch, interval));
}

/* `classifier train -topk` sets the batch of a copy of the network to 1, and back. Each time stock frees the workspace,
 * which the trainer goes on using. So the trainer's is put aside by the first call and given back by the second. */
DC_HOOK(void, set_batch_network, (network * net, int batch)) {
    static _Thread_local float *trainers_workspace;
    static _Thread_local bool validating;
    if (!dc_in_run()) return DC_STOCK(set_batch_network)(net, batch);
    validating = !validating;
    if (validating) {
        trainers_workspace = net->workspace;
        net->workspace = NULL;
    }
    DC_STOCK(set_batch_network)(net, batch);
    if (validating) return;
    if (dc_host_on_gpu(&net->layers[0]))
        DC_STOCK(cuda_free)(net->workspace);
    else
        free(net->workspace);
    net->workspace = trainers_workspace;
}
