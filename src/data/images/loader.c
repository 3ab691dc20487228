#include "data/images/loader.h"

#include "base/parallel.h"
#include "data/images/task.h"

#include <math.h>
#include <stdlib.h>

struct dc_loader {
    dc_image_set *set;
    dc_augmentation augmentation;
    int channels;
    uint64_t seed;
};

static dc_mixing mixing_of(const dc_layer *net) {
    bool mosaic = dc_layer_int(net, "mosaic"), cutmix = dc_layer_int(net, "cutmix");
    if (mosaic) return cutmix ? DC_CUTMIX_OR_MOSAIC : DC_MOSAIC;
    if (cutmix) return DC_CUTMIX;
    return dc_mixing_numbered(dc_layer_int(net, "mixup"));
}

dc_status dc_loader_setup_for(const dc_network *network, dc_diagnostics *diagnostics, dc_loader_setup *setup) {
    const dc_layer *net = dc_network_layer(network, -1);
    const dc_layer *head = dc_last_detection_head(network);
    dc_status status = dc_check_image_input(network, diagnostics);
    if (status != DC_OK) return status;
    const char *refused = dc_layer_int(net, "track")         ? "track"
                          : dc_layer_int(net, "contrastive") ? "contrastive"
                                                             : NULL;
    if (refused) {
        dc_layer_report(net, refused, diagnostics, DC_ERROR, "unsupported",
                        "darkconv loads single images, not sequences or pairs of them");
        return DC_UNSUPPORTED;
    }

    *setup = (dc_loader_setup){.files = {.channels = net->output.c},
                               .augmentation = {.detector = head != NULL,
                                                .flip = dc_layer_int(net, "flip"),
                                                .hue = (float)dc_layer_float(net, "hue"),
                                                .saturation = (float)dc_layer_float(net, "saturation"),
                                                .exposure = (float)dc_layer_float(net, "exposure"),
                                                .blur = dc_layer_int(net, "blur"),
                                                .mixing = mixing_of(net),
                                                .gaussian_noise = dc_layer_int(net, "gaussian_noise"),
                                                .letter_box = dc_layer_int(net, "letter_box"),
                                                .mosaic_bound = dc_layer_int(net, "mosaic_bound"),
                                                .min_crop = dc_layer_int(net, "min_crop"),
                                                .max_crop = dc_layer_int(net, "max_crop"),
                                                .angle = (float)dc_layer_float(net, "angle"),
                                                .aspect = (float)dc_layer_float(net, "aspect"),
                                                .label_smoothing = (float)dc_layer_float(net, "label_smooth_eps")},
                               .largest_width = net->output.w,
                               .largest_height = net->output.h};
    if (head) {
        setup->augmentation.classes = dc_layer_int(head, "classes");
        setup->augmentation.max_boxes = dc_layer_int(head, "max");
        setup->augmentation.jitter = (float)dc_layer_float(head, "jitter");
        setup->augmentation.resize = (float)dc_layer_float(head, "resize");
    } else {
        dc_shape answer = dc_answer_layer(network)->output;
        setup->augmentation.classes = answer.c * answer.h * answer.w;
    }
    return DC_OK;
}

static float at_least_one(float factor) { return factor < 1 ? 1 / factor : factor; }

/* The size at which even the tightest crop still has a pixel for each of the network's. */
static void ask_for_enough_pixels(dc_loader *loader, int largest_width, int largest_height) {
    const dc_augmentation *how = &loader->augmentation;
    float width, height;
    if (how->detector) {
        float tightest = fmaxf(1 / fmaxf(how->resize, 1) - 2 * fabsf(how->jitter), 0.01F);
        width = (float)largest_width / tightest;
        height = (float)largest_height / tightest;
    } else {
        width = height = fmaxf((float)how->min_crop, (float)how->max_crop) * at_least_one(how->aspect);
    }
    dc_image_set_want_pixels(loader->set, (int)fminf(ceilf(width), (float)DC_MAX_IMAGE_PIXELS),
                             (int)fminf(ceilf(height), (float)DC_MAX_IMAGE_PIXELS));
}

void dc_loader_change(dc_loader *loader, const dc_loader_setup *setup) {
    dc_augmentation *how = &loader->augmentation;
    *how = setup->augmentation;
    float *factors[] = {&how->saturation, &how->exposure, &how->aspect, &how->resize};
    for (size_t i = 0; i < sizeof factors / sizeof *factors; i++)
        if (*factors[i] == 0) *factors[i] = 1;
    ask_for_enough_pixels(loader, setup->largest_width, setup->largest_height);
}

dc_status dc_loader_create(const dc_loader_setup *setup, dc_loader **out) {
    *out = NULL;
    const dc_augmentation *how = &setup->augmentation;
    if (setup->files.images->count == 0 || (!how->detector && !setup->files.labels)) return DC_INVALID;
    dc_loader *loader = malloc(sizeof *loader);
    dc_image_set *set = loader ? dc_image_set_create(&setup->files, how->detector ? how->classes : 0) : NULL;
    if (!set) {
        free(loader);
        return DC_NO_MEMORY;
    }
    *loader = (dc_loader){.set = set, .channels = setup->files.channels, .seed = setup->seed};
    dc_loader_change(loader, setup);
    *out = loader;
    return DC_OK;
}

void dc_loader_destroy(dc_loader *loader) {
    if (loader) dc_image_set_destroy(loader->set);
    free(loader);
}

size_t dc_loader_truth_floats(const dc_loader *loader) {
    const dc_augmentation *how = &loader->augmentation;
    return how->detector ? (size_t)how->max_boxes * DC_TRUTH_BOX_FLOATS : (size_t)how->classes;
}

typedef struct filling {
    const dc_loader *loader;
    const dc_sample_batch *batch;
    _Atomic dc_status *failure;
} filling;

static void fill_sample(const void *context, ptrdiff_t i) {
    const filling *job = context;
    const dc_loader *loader = job->loader;
    const dc_sample_batch *batch = job->batch;
    uint64_t state = dc_draws_seed(loader->seed, batch->first + (uint64_t)i);
    dc_sample sample = {.draws = dc_seeded_draws(&state),
                        .set = loader->set,
                        .index = batch->indices ? batch->indices[i] : -1,
                        .image = {.width = batch->width, .height = batch->height, .channels = loader->channels}};
    sample.image.values = batch->images ? batch->images + i * dc_planes_floats(sample.image) : batch->image_rows[i];
    sample.truth = batch->truth ? batch->truth + i * dc_loader_truth_floats(loader) : batch->truth_rows[i];
    const dc_augmentation *how = &loader->augmentation;
    dc_status status = how->detector ? dc_augment_for_detector(how, &sample) : dc_augment_for_classifier(how, &sample);
    if (status != DC_OK) *job->failure = status;
}

dc_status dc_loader_fill(dc_loader *loader, const dc_sample_batch *batch, int threads, dc_diagnostics *diagnostics) {
    _Atomic dc_status failure = DC_OK;
    filling job = {.loader = loader, .batch = batch, .failure = &failure};
    dc_parallel(threads > 0 ? threads : dc_default_threads(), batch->count, fill_sample, &job);
    dc_image_set_report(loader->set, diagnostics);
    return failure;
}

dc_image_set_counts dc_loader_counts(dc_loader *loader) { return dc_image_set_count(loader->set); }
