#include "data/images/image_set.h"

#include "base/cpu.h"
#include "base/integers.h"
#include "data/images/skipped.h"

#include <pthread.h>
#include <stdlib.h>

typedef struct entry {
    dc_example *kept; /* null unless it is cached */
    dc_labels boxes;
    bool read, skipped;
} entry;

struct dc_image_set {
    dc_image_set_setup setup;
    dc_decode_options decode;
    int box_classes;

    pthread_mutex_t lock; /* for all below */
    entry *entries;
    dc_image_set_counts counts;
    size_t cache_limit, next_look; /* the limit is worked out again when the cache grows to `next_look` bytes */
    dc_diagnostics *unreported;
    dc_findings findings;
    bool gave_up;
};

dc_image_set *dc_image_set_create(const dc_image_set_setup *setup, int box_classes) {
    dc_image_set *set = malloc(sizeof *set);
    if (!set) return NULL;
    *set = (dc_image_set){.setup = *setup,
                          .decode = {.channels = setup->channels, .ignore_exif = setup->ignore_exif},
                          .box_classes = box_classes,
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .entries = calloc((size_t)setup->images->count, sizeof(entry))};
    if (set->entries) return set;
    free(set);
    return NULL;
}

static size_t bytes_of(const dc_example *example) { return dc_image_bytes(&example->image) + sizeof *example; }

static void forget(dc_image_set *set, entry *place) {
    set->counts.cached--;
    set->counts.cached_bytes -= bytes_of(place->kept);
    dc_image_free(&place->kept->image);
    free(place->kept);
    place->kept = NULL;
}

void dc_image_set_destroy(dc_image_set *set) {
    if (!set) return;
    dc_image_set_report(set, NULL);
    for (entry *each = set->entries; each < set->entries + set->setup.images->count; each++) {
        if (each->kept) forget(set, each);
        free(each->boxes.items);
    }
    free(set->entries);
    free(set);
}

void dc_image_set_want_pixels(dc_image_set *set, int least_width, int least_height) {
    if (least_width <= set->decode.least_width && least_height <= set->decode.least_height) return;
    set->decode.least_width = (int)dc_max(least_width, set->decode.least_width);
    set->decode.least_height = (int)dc_max(least_height, set->decode.least_height);
    for (entry *each = set->entries; each < set->entries + set->setup.images->count; each++) {
        const dc_image *image = each->kept ? &each->kept->image : NULL;
        if (image && image->width < image->full_width && (image->width < least_width || image->height < least_height))
            forget(set, each);
    }
}

/* Of some 32 rows, which is close enough for the colour around an image. */
static void find_mean(const dc_image *image, float mean[3]) {
    ptrdiff_t line = (ptrdiff_t)image->width * image->channels;
    int step = image->height / 32 + 1;
    for (int c = 0; c < image->channels; c++) {
        uint64_t sum = 0, count = 0;
        for (int y = step / 2; y < image->height; y += step, count += (uint64_t)image->width)
            for (ptrdiff_t i = c; i < line; i += image->channels) sum += image->pixels[y * line + i];
        mean[c] = (float)sum / (float)count;
    }
}

/* The network's own memory is only touched once it trains, so what is free has to be looked at again and again. */
static bool has_room(dc_image_set *set, size_t bytes) {
    enum { LOOK_EVERY = 32 << 20 };
    size_t held = set->counts.cached_bytes;
    if (held >= set->next_look) {
        const char *megabytes = getenv("DARKCONV_CACHE_MB");
        set->cache_limit =
            megabytes && *megabytes ? (size_t)strtoul(megabytes, NULL, 10) << 20 : (dc_free_memory() + held) / 2;
        set->next_look = held + LOOK_EVERY;
    }
    return held + bytes <= set->cache_limit;
}

/* Images are drawn evenly, so nothing is gained by replacing one with another: the first to come stay. */
static void keep_if_room(dc_image_set *set, entry *place, dc_example *example) {
    size_t bytes = bytes_of(example);
    if (place->kept || !has_room(set, bytes)) return;
    place->kept = malloc(sizeof *place->kept);
    if (!place->kept) return;
    example->cached = true;
    *place->kept = *example;
    set->counts.cached++;
    set->counts.cached_bytes += bytes;
}

static dc_diagnostics *unreported(dc_image_set *set) {
    if (!set->unreported) set->unreported = dc_diagnostics_create();
    return set->unreported;
}

/* As in Darknet, an image without a label file that can be read has no boxes. */
static dc_status read_boxes(dc_image_set *set, const char *image_path, dc_labels *boxes) {
    char *path = dc_label_path(image_path);
    if (!path) return DC_NO_MEMORY;
    dc_status status = dc_labels_read(path, set->box_classes, set->setup.report_labels ? &set->findings : NULL, boxes);
    if (status == DC_IO_ERROR && set->setup.report_labels)
        dc_diagnostics_add(unreported(set), DC_WARNING, "unreadable", path,
                           "this label file cannot be read, so its image is trained as one with no objects");
    free(path);
    return status == DC_NO_MEMORY ? status : DC_OK;
}

static void skip(dc_image_set *set, int index, const char *reason) {
    if (set->entries[index].skipped) return;
    set->entries[index].skipped = true;
    set->counts.skipped++;
    const dc_list *images = set->setup.images;
    dc_report_skipped(images->items[index].path, reason, unreported(set));
    if (set->gave_up || !dc_mostly_unreadable(set->counts.skipped, set->counts.read, images->count)) return;
    set->gave_up = true;
    dc_report_mostly_unreadable(images->file, set->counts.skipped, set->counts.read, unreported(set));
}

static dc_status admit(dc_image_set *set, dc_example *example) {
    entry *place = &set->entries[example->index];
    if (!place->read) {
        const char *path = set->setup.images->items[example->index].path;
        if (set->box_classes > 0 && read_boxes(set, path, &place->boxes) != DC_OK) return DC_NO_MEMORY;
        place->read = true;
        set->counts.read++;
    }
    example->boxes = place->boxes;
    keep_if_room(set, place, example);
    return DC_OK;
}

/* Leaves the example without pixels if its file cannot be read. */
static dc_status load(dc_image_set *set, dc_example *example) {
    const char *path = set->setup.images->items[example->index].path;
    dc_image_fault fault = dc_image_load(path, &set->decode, &example->image);
    if (fault == DC_IMAGE_NO_MEMORY) return DC_NO_MEMORY;
    const char *reason = dc_image_fault_text(fault);
    if (dc_may_be_other_format(fault) && set->setup.decode_other &&
        set->setup.decode_other(path, set->decode.channels, &example->image))
        fault = DC_IMAGE_FINE;
    if (fault == DC_IMAGE_FINE) find_mean(&example->image, example->mean);

    dc_status status = DC_OK;
    pthread_mutex_lock(&set->lock);
    if (fault == DC_IMAGE_FINE)
        status = admit(set, example);
    else
        skip(set, example->index, reason);
    pthread_mutex_unlock(&set->lock);
    if (status != DC_OK) dc_example_release(example);
    return status;
}

dc_status dc_image_set_take(dc_image_set *set, int index, dc_draws draws, dc_example *example) {
    int count = set->setup.images->count;
    *example = (dc_example){0};
    for (dc_status status = DC_OK; !example->image.pixels; index = -1) {
        if (index < 0 || index >= count) index = dc_draw_integer(draws, 0, count - 1);
        pthread_mutex_lock(&set->lock);
        entry known = set->entries[index];
        bool gave_up = set->gave_up;
        pthread_mutex_unlock(&set->lock);
        if (gave_up) return DC_INVALID;
        *example = known.kept ? *known.kept : (dc_example){.index = index};
        if (!known.kept && !known.skipped) status = load(set, example);
        if (status != DC_OK) return status;
    }
    return DC_OK;
}

void dc_example_release(dc_example *example) {
    if (!example->cached) dc_image_free(&example->image);
    *example = (dc_example){0};
}

int dc_example_next_class(const dc_image_set *set, const dc_example *example, int from) {
    return dc_next_class_in_path(set->setup.labels, set->setup.images->items[example->index].text, from);
}

void dc_image_set_report(dc_image_set *set, dc_diagnostics *diagnostics) {
    pthread_mutex_lock(&set->lock);
    for (size_t i = 0; set->unreported && i < dc_diagnostics_size(set->unreported); i++) {
        const dc_diagnostic *each = dc_diagnostics_at(set->unreported, i);
        dc_diagnostics_add(diagnostics, each->severity, each->code, each->file, "%s", each->message);
    }
    dc_diagnostics_destroy(set->unreported);
    set->unreported = NULL;
    (void)dc_findings_report(&set->findings, (dc_findings_rules){.as_darknet = true}, diagnostics);
    pthread_mutex_unlock(&set->lock);
}

dc_image_set_counts dc_image_set_count(dc_image_set *set) {
    pthread_mutex_lock(&set->lock);
    dc_image_set_counts counts = set->counts;
    pthread_mutex_unlock(&set->lock);
    return counts;
}
