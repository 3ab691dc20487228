/* Training batches: our loader in the place of load_data(). */
#include "base/integers.h"
#include "base/parallel.h"
#include "data/images/loader.h"
#include "plugin/loader/host_images.h"
#include "plugin/plugin.h"

#include <darknet.h>

/* Forks from before mid-2020 lack some of the fields. */
#ifdef DC_LOADS_truth_size
#define BOX_FLOATS(args) ((args)->truth_size)
#else
#define BOX_FLOATS(args) 5
#endif

/* The loader of the last call, which the next one most likely wants again, with its cache. */
static struct {
    pthread_mutex_t lock;
    dc_loader *loader;
    load_args args;
    dc_list images, labels;
    uint64_t samples;
    int skipped;
} current = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* Null if we cover all that is asked for. */
static const char *left_to_stock(const load_args *args) {
    bool detector = args->type == DETECTION_DATA;
    if (!detector && args->type != CLASSIFICATION_DATA) return "this kind of training";
    if (args->m < 1 || args->n < 1) return "images in a fixed order";
    if (args->c != 0 && args->c != 1 && args->c != 3) return "other than 1 or 3 channels";
    if (args->track) return "track=1";
#ifdef DC_LOADS_contrastive
    if (args->contrastive) return "contrastive=1";
#endif

    if (args->show_imgs) return "-show_imgs";
    if (detector)
        return BOX_FLOATS(args) >= 5 && BOX_FLOATS(args) <= DC_TRUTH_BOX_FLOATS && args->classes > 0
                   ? NULL
                   : "this kind of head";
    if (args->hierarchy) return "a tree of classes";
    return args->labels ? NULL : "unsupervised=1";
}

static dc_list copy_of(char *const *texts, int count) {
    dc_list list = {
        .file = "the training list", .items = dc_need(calloc((size_t)count + 1, sizeof *list.items)), .count = count};
    for (int i = 0; i < count; i++) list.items[i].text = list.items[i].path = dc_need(strdup(texts[i]));
    return list;
}

static void free_copy(dc_list *list) {
    for (int i = 0; i < list->count; i++) free((char *)list->items[i].text);
    free(list->items);
    *list = (dc_list){0};
}

/* A program may put other texts at the same address. Of a long list, an even sample is compared. */
static bool is_copy_of(const dc_list *list, char *const *texts, int count) {
    if (list->count != count) return false;
    for (int i = 0; i < count; i += count / 4096 + 1)
        if (strcmp(list->items[i].text, texts[i]) != 0) return false;
    return true;
}

static dc_loader_setup setup_for(const load_args *args) {
    bool without_opencv = !dc_host_has_opencv() || args->dontuse_opencv;
    return (dc_loader_setup){.files = {.images = &current.images,
                                       .labels = &current.labels,
                                       .channels = args->c ? args->c : 3,
                                       .ignore_exif = without_opencv,
                                       .report_labels = true,
                                       .decode_other = dc_host_decode},
                             .augmentation = {.detector = args->type == DETECTION_DATA,
                                              .classes = args->classes,
                                              .without_opencv = without_opencv,
                                              .flip = args->flip,
                                              .hue = args->hue,
                                              .saturation = args->saturation,
                                              .exposure = args->exposure,
                                              .blur = args->blur,
                                              .mixing = dc_mixing_numbered(args->mixup),
                                              .max_boxes = args->num_boxes,
                                              .gaussian_noise = args->gaussian_noise,
                                              .jitter = args->jitter,
#ifdef DC_LOADS_resize
                                              .resize = args->resize,
#endif
                                              .letter_box = args->letter_box,
#ifdef DC_LOADS_mosaic_bound
                                              .mosaic_bound = args->mosaic_bound,
#endif
                                              .min_crop = args->min,
                                              .max_crop = args->max,
                                              .angle = args->angle,
                                              .aspect = args->aspect,
                                              .label_smoothing = args->label_smooth_eps},
                             .largest_width = args->w,
                             .largest_height = args->h};
}

static int label_count(const load_args *args) { return args->type == CLASSIFICATION_DATA ? args->classes : 0; }

/* Whether the cache holds these images and their boxes. */
static bool can_reuse(const load_args *args) {
    const load_args *last = &current.args;
    return current.loader && args->type == last->type && args->c == last->c && args->classes == last->classes &&
           args->dontuse_opencv == last->dontuse_opencv && is_copy_of(&current.images, args->paths, args->m) &&
           is_copy_of(&current.labels, args->labels, label_count(args));
}

static void prepare_loader(const load_args *args) {
    dc_loader_setup setup = setup_for(args);
    if (can_reuse(args)) {
        dc_loader_change(current.loader, &setup);
        return;
    }
    dc_loader_destroy(current.loader);
    free_copy(&current.images);
    free_copy(&current.labels);
    current.images = copy_of(args->paths, args->m);
    current.labels = copy_of(args->labels, label_count(args));
    current.args = *args;
    current.skipped = 0;
    setup.seed = (uint64_t)rand(); /* so that srand() decides, as it does in stock */
    if (dc_loader_create(&setup, &current.loader) != DC_OK) dc_need(NULL);
    dc_notice("loading the training images (DARKCONV_LOADER=off leaves that to Darknet)");
}

/* The host frees each row. */
static matrix new_matrix(int rows, size_t columns) {
    matrix result = {.rows = rows, .cols = (int)columns, .vals = dc_need(calloc((size_t)rows, sizeof(float *)))};
    for (int i = 0; i < rows; i++) result.vals[i] = dc_need(malloc((columns + 1) * sizeof(float)));
    return result;
}

/* For a host whose boxes have no track. */
static void shorten_boxes(matrix *truth, int boxes, int floats) {
    for (int row = 0; row < truth->rows; row++)
        for (ptrdiff_t i = 0; i < boxes; i++)
            memmove(truth->vals[row] + i * floats, truth->vals[row] + i * DC_TRUTH_BOX_FLOATS, floats * sizeof(float));
    truth->cols = boxes * floats;
}

static void load(const load_args *args, int threads) {
    dc_diagnostics *diagnostics = dc_need(dc_diagnostics_create());
    pthread_mutex_lock(&current.lock);
    prepare_loader(args);
    data result = {.X = new_matrix(args->n, (size_t)args->w * args->h * (args->c ? args->c : 3)),
                   .y = new_matrix(args->n, dc_loader_truth_floats(current.loader))};
    dc_sample_batch batch = {.first = current.samples,
                             .count = args->n,
                             .width = args->w,
                             .height = args->h,
                             .image_rows = result.X.vals,
                             .truth_rows = result.y.vals};
    current.samples += (uint64_t)args->n;
    dc_status status = dc_loader_fill(current.loader, &batch, threads, diagnostics);
    int skipped = dc_loader_counts(current.loader).skipped;
    dc_count_skipped_images(skipped - current.skipped);
    current.skipped = skipped;
    pthread_mutex_unlock(&current.lock);

    dc_diagnostics_write(diagnostics, DC_WARNING, false, stderr);
    dc_diagnostics_destroy(diagnostics);
    if (status == DC_NO_MEMORY) dc_need(NULL);
    if (status != DC_OK) dc_fatal("training cannot go on without its images");
    if (args->type == DETECTION_DATA && BOX_FLOATS(args) < DC_TRUTH_BOX_FLOATS)
        shorten_boxes(&result.y, args->num_boxes, BOX_FLOATS(args));
    *args->d = result;
}

/* One core is left to the thread that feeds the GPU. */
static void *load_in_background(void *args) {
    load(args, (int)dc_max(dc_default_threads() - 1, 1));
    free(args);
    return NULL;
}

static void *do_nothing(void *unused) { return unused; }

/* Where the network runs on the CPU, its threads load the batch before it starts, and no others compete with them. */
DC_HOOK(pthread_t, load_data, (load_args args)) {
    if (!dc_loader_enabled()) return DC_STOCK(load_data)(args);
    const char *reason = left_to_stock(&args);
    if (reason) {
        dc_notice("Darknet's own loader stays, for %s", reason);
        return DC_STOCK(load_data)(args);
    }
    if (dc_host_uses_gpu())
        return dc_start_thread(load_in_background, memcpy(dc_need(malloc(sizeof args)), &args, sizeof args));
    load(&args, 0);
    return dc_start_thread(do_nothing, NULL);
}
