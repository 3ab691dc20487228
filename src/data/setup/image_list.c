/* Goes through one list of images. */
#include "review.h"

#include "data/images/probe.h"
#include "parser/model.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

enum { IMAGES_BETWEEN_PROGRESS = 2048, MOST_CLASSES_NAMED = 8 };

/* Whether the image is there under another extension; if so, `other` is its path. */
static bool find_other_extension(const char *path, char other[PATH_MAX]) {
    static const char *const extensions[] = {".jpg", ".JPG", ".jpeg", ".JPEG", ".png", ".PNG", ".bmp"};
    for (int i = 0; i < DC_COUNT(extensions); i++) {
        snprintf(other, PATH_MAX, "%.*s%s", (int)(dc_extension_of(path) - path), path, extensions[i]);
        if (access(other, F_OK) == 0) return true;
    }
    return false;
}

/* "a.jpg 10,20,30,40,0", as other tools' lists have it. */
static bool has_text_after_image(const char *path) {
    char first[PATH_MAX];
    snprintf(first, sizeof first, "%.*s", (int)strcspn(path, " \t,;"), path);
    return strcmp(first, path) != 0 && *dc_extension_of(first) && access(first, F_OK) == 0;
}

static void report_unreadable(dc_findings *findings, const dc_listed_image *image) {
    const char *path = image->item->path;
    int cause = errno;
    char other[PATH_MAX];
    if (cause == ENOENT && has_text_after_image(path))
        dc_findings_add(findings, DC_CODE_LIST_LINE, image->place,
                        "more follows the image's path, and Darknet takes the whole line for its name; list one path "
                        "on each line, and nothing else");
    else if (cause == ENOENT && find_other_extension(path, other))
        dc_findings_add(findings, DC_CODE_IMAGE_MISSING, image->place,
                        "the image %.200s does not exist, but %.200s does; list that", path, other);
    else if (cause == ENOENT)
        dc_findings_add(findings, DC_CODE_IMAGE_MISSING, image->place,
                        "the image %.200s does not exist, so Darknet skips it or takes a blank one; correct the path, "
                        "which starts from the folder where Darknet is run, or remove the line",
                        path);
    else
        dc_findings_add(findings, DC_CODE_IMAGE_MISSING, image->place,
                        "cannot read the image %.200s: %s. Darknet skips it or takes a blank one", path,
                        strerror(cause));
}

/* Returns whether there is an image whose labels are worth looking for. */
static bool check_image(dc_review *review, dc_listed_image *image) {
    dc_findings *findings = &review->findings;
    const char *path = image->item->path;
    dc_image_info info = {0};
    dc_image_fault fault = dc_image_probe(path, &info);
    switch (fault) {
    case DC_IMAGE_FINE: break;
    case DC_IMAGE_UNREADABLE: report_unreadable(findings, image); return false;
    case DC_IMAGE_NO_MEMORY: findings->out_of_memory = true; return false;
    case DC_IMAGE_EMPTY:
    case DC_IMAGE_NOT_AN_IMAGE:
        dc_findings_add(findings, DC_CODE_IMAGE_DAMAGED, image->place,
                        "%.200s %s, so Darknet skips it or takes a blank image; remove the line", path,
                        dc_image_fault_text(fault));
        return false;
    case DC_IMAGE_CUT:
    case DC_IMAGE_DAMAGED:
        dc_findings_add(findings, DC_CODE_IMAGE_DAMAGED, image->place,
                        "%.200s %s, so Darknet sees a part of it or nothing; copy it again, or remove the line", path,
                        dc_image_fault_text(fault));
        return true;
    case DC_IMAGE_OTHER_FORMAT:
    case DC_IMAGE_TOO_LARGE:
        dc_findings_add(findings, DC_CODE_IMAGE_FORMAT | (review->options.without_darknet ? 0 : DC_HARMLESS),
                        image->place, "%.200s %s; a Darknet built with OpenCV may load it, but darkconv does not", path,
                        dc_image_fault_text(fault));
        return true;
    }
    bool turned = info.orientation >= 5;
    image->width = turned ? info.height : info.width;
    image->height = turned ? info.width : info.height;
    if (info.orientation > 1)
        dc_findings_add(findings, DC_CODE_IMAGE_ROTATED, image->place,
                        "%.200s is rotated by its EXIF tag. darkconv and a Darknet built with OpenCV turn it, other "
                        "Darknets do not, and labelling tools differ too; store it upright ('mogrify -auto-orient') "
                        "and look at its labels",
                        path);
    return true;
}

void dc_count_example(dc_list_review *list, int class_index) {
    dc_setup_summary *summary = &list->review->summary;
    if (class_index >= summary->class_count) return;
    if (list->trains)
        summary->classes[class_index].train_examples++;
    else
        summary->classes[class_index].valid_examples++;
}

static void check_examples(dc_list_review *list) {
    dc_review *review = list->review;
    const dc_setup_summary *summary = &review->summary;
    char named[MOST_CLASSES_NAMED * 64] = "";
    int length = 0;
    int absent = 0;
    for (int i = 0; i < summary->class_count; i++) {
        const dc_class_summary *each = &summary->classes[i];
        if ((list->trains ? each->train_examples : each->valid_examples) || absent++ >= MOST_CLASSES_NAMED) continue;
        length += sprintf(named + length, "%s%d", length ? ", " : "", i);
        if (each->name) length += sprintf(named + length, " (%.40s)", each->name);
    }
    dc_place place = {.file = list->list.file};
    if (absent && absent == summary->class_count && review->head)
        dc_findings_add(&review->findings, DC_CODE_CLASS_EXAMPLES, place,
                        "none of its %d images has a box, so there is nothing to %s; were the labels exported in "
                        "YOLO's format?",
                        list->list.count, list->trains ? "learn" : "score");
    else if (absent)
        dc_findings_add(&review->findings, DC_CODE_CLASS_EXAMPLES | DC_HARMLESS, place,
                        "it has no example of %d of the %d classes, which %s; counting from 0, they are %s%s", absent,
                        summary->class_count, list->trains ? "cannot be learnt" : "cannot be scored", named,
                        absent > MOST_CLASSES_NAMED ? ", ..." : "");
}

static void show_progress(const dc_list_review *list, int done) {
    FILE *terminal = list->review->options.progress;
    if (!terminal || list->list.count <= IMAGES_BETWEEN_PROGRESS) return;
    if (done == list->list.count)
        fputs("\r\033[K", terminal);
    else if (done % IMAGES_BETWEEN_PROGRESS == 0)
        fprintf(terminal, "\rchecking the %s list: %d of %d images", list->key, done, list->list.count);
    fflush(terminal);
}

static bool read_list(dc_list_review *list, const char *path) {
    dc_review *review = list->review;
    dc_place key = dc_place_of_key(review->data->keys, list->key);
    dc_status status = dc_image_list_read(path, review->data->folder, &review->findings, &list->list);
    if (status == DC_NO_MEMORY) review->findings.out_of_memory = true;
    if (status == DC_IO_ERROR)
        dc_findings_add(&review->findings, DC_CODE_DATA_LIST, key,
                        "cannot read the %s list %.200s: %s. Darknet looks for it from the folder where it is run, and "
                        "stops without it. It is a text file with one image's path on each line",
                        list->key, path, strerror(errno));
    if (status == DC_OK && !list->list.count)
        dc_findings_add(&review->findings, DC_CODE_DATA_LIST, key,
                        "the %s list %.200s is empty, so Darknet crashes or hangs; put one image's path on each line",
                        list->key, path);
    return list->list.count;
}

static void check_items(dc_list_review *list) {
    dc_review *review = list->review;
    for (int i = 0; i < list->list.count && !review->findings.out_of_memory; i++) {
        show_progress(list, i);
        const dc_list_item *item = &list->list.items[i];
        dc_listed_image image = {
            .item = item, .place = {.file = list->list.file, .line = item->line, .text = item->text, .in_list = true}};
        if (!check_image(review, &image)) continue;
        if (review->head) dc_review_label_file(list, &image);
        if (review->classifies) dc_review_class_in_path(list, &image);
    }
    show_progress(list, list->list.count);
}

void dc_review_list(dc_review *review, const char *key, const char *path) {
    dc_list_review list = {.review = review, .key = key, .trains = strcmp(key, "train") == 0};
    bool readable = read_list(&list, path);
    size_t count = (size_t)list.list.count;
    if (list.trains)
        review->summary.train_images = list.list.count;
    else
        review->summary.valid_images = list.list.count;
    check_items(&list);
    dc_review_box_habits(&list);

    dc_review_report(review, &review->findings, review->options.before_training ? (count + 1) / 2 : 0);
    /* Many sets leave out the label files of background images. */
    dc_review_report(review, &list.missing_findings, count);
    bool sound = readable && review->status == DC_OK; /* An error may be why a class is absent. */
    if (sound && (review->head || (review->classifies && review->names.count))) check_examples(&list);
    dc_review_report(review, &review->findings, 0);
    dc_list_free(&list.list);
}
