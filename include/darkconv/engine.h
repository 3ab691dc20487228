/* Runs a whole network with no Darknet: prediction and training.
 *
 * Images and outputs are float32, [batch, channels, height, width]. A call that fails adds its reason to `diagnostics`,
 * which may be null; docs/engine.md is the manual. One engine is for one thread at a time; separate engines may run on
 * separate threads. */
#ifndef DARKCONV_ENGINE_H
#define DARKCONV_ENGINE_H

#include <darkconv/weights.h>

DC_BEGIN_DECLS

typedef struct dc_engine dc_engine;

/* All zeros, or a null pointer, gives the defaults. */
typedef struct dc_engine_options {
    int threads;   /* 0: as many as the process may use */
    uint64_t seed; /* for the starting weights, and with the images seen, for dropout */
} dc_engine_options;

/* An engine with random weights, drawn as Darknet draws them. It keeps its own copy of the network, which must have no
 * errors. DC_UNSUPPORTED, naming the line, for a layer that the engine does not run. */
DC_API dc_status dc_engine_create(const dc_network *network, const dc_engine_options *options,
                                  dc_diagnostics *diagnostics, dc_engine **out);
/* The same from a cfg file and, unless `weights` is null, a complete weights file. */
DC_API dc_status dc_engine_open(const char *cfg, const char *weights, const dc_engine_options *options,
                                dc_diagnostics *diagnostics, dc_engine **out);
DC_API void dc_engine_destroy(dc_engine *engine);

/* Training may also start from a backbone, or from weights for another number of classes: the layers that the file does
 * not fill start afresh, and the images seen are 0. Loading forgets momentum. A file that does not fit changes nothing.
 */
typedef enum dc_weights_use { DC_WEIGHTS_TO_PREDICT, DC_WEIGHTS_TO_TRAIN } dc_weights_use;
DC_API dc_status dc_engine_load_weights(dc_engine *engine, const char *path, dc_weights_use use,
                                        dc_diagnostics *diagnostics);
/* A failure leaves any previous file of that name whole. Weights that hold NaN or infinity are DC_INVALID. */
DC_API dc_status dc_engine_save_weights(const dc_engine *engine, const char *path, dc_diagnostics *diagnostics);

/* The outputs of the heads, of their inputs and of the last layer can always be read. */
typedef struct dc_engine_setup {
    int width, height; /* 0: the cfg's */
    int batch;         /* 0: 1, or in training the cfg's batch / subdivisions */
    bool training;
    bool all_outputs;   /* every layer's output can be read too, which is slower */
    const int *outputs; /* or those of these layers */
    int output_count;
} dc_engine_setup;

/* Prepares for one size, batch and mode, in place of the last. Null gives the defaults. Weights, gradients and momentum
 * carry over. After a failure there is no plan. */
DC_API dc_status dc_engine_plan(dc_engine *engine, const dc_engine_setup *setup, dc_diagnostics *diagnostics);

/* The network at the planned size. It lasts until the next plan. */
DC_API const dc_network *dc_engine_network(const dc_engine *engine);

/* Needs a plan that is not for training. */
DC_API dc_status dc_engine_predict(dc_engine *engine, const float *images, dc_diagnostics *diagnostics);

/* A layer's output after the last pass, or null if the plan does not keep it. It lasts until the next pass or plan. */
DC_API const float *dc_engine_output(const dc_engine *engine, int layer);

/* Floats of truth for each image, in Darknet's layout. A detector has `max` boxes of x, y, width, height (fractions of
 * the image), class and track; the first with x = 0 ends them. Any other network has a target for each output. */
DC_API size_t dc_engine_truth_floats(const dc_engine *engine);

/* Runs a batch forward and backward, and adds to the parameters' gradients. `loss`, which may be null, gets the figure
 * that Darknet prints: the mean of the loss layers' costs, for each image. Needs a plan for training. */
DC_API dc_status dc_engine_add_gradients(dc_engine *engine, const float *images, const float *truth, float *loss,
                                         dc_diagnostics *diagnostics);
/* Darknet's update at this learning rate, over the images since the last one, with the cfg's momentum and decay. */
DC_API dc_status dc_engine_update(dc_engine *engine, float rate, dc_diagnostics *diagnostics);
/* The two together. */
DC_API dc_status dc_engine_train(dc_engine *engine, const float *images, const float *truth, float rate, float *loss,
                                 dc_diagnostics *diagnostics);

/* How many images the weights were trained on. Setting it also sets the iteration, by the cfg's batch. */
DC_API uint64_t dc_engine_seen(const dc_engine *engine);
DC_API void dc_engine_set_seen(dc_engine *engine, uint64_t seen);

/* One of a layer's dc_tensors, by name, for reading or writing; null if it has none such. */
typedef enum dc_array {
    DC_VALUES,
    DC_UPDATES, /* minus the gradient so far, plus the momentum; null before the first plan for training */
    DC_ADAM_M,  /* null without adam=1 */
    DC_ADAM_V,
} dc_array;
DC_API float *dc_engine_array(dc_engine *engine, int layer, const char *name, dc_array array);
/* Call it after writing values, before the next pass. */
DC_API void dc_engine_weights_changed(dc_engine *engine);

DC_END_DECLS

#endif
