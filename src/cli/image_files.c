#include "cli/image_files.h"

#include "base/atomic_file.h"
#include "base/folders.h"
#include "cli/running.h"
#include "data/images/drawing.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Formats that we do not decode are listed too, so that they are named and not passed over in silence. */
static int is_named_as_image(const struct dirent *entry) {
    const char *pattern = "*.@(jpg|jpeg|jfif|png|bmp|ppm|pgm|pnm|webp|tif|tiff|gif|heic|avif)";
    return fnmatch(pattern, entry->d_name, FNM_EXTMATCH | FNM_CASEFOLD | FNM_PERIOD) == 0;
}

static char *joined(const char *folder, const char *name, int length, const char *ending) {
    bool needs_slash = *folder && folder[strlen(folder) - 1] != '/';
    char *path;
    return cli_need(asprintf(&path, "%s%s%.*s%s", folder, needs_slash ? "/" : "", length, name, ending) < 0 ? NULL
                                                                                                            : path);
}

static void add_image(dc_list *list, const char *folder, const char *name) {
    char *path = joined(folder, name, (int)strlen(name), "");
    list->items[list->count++] = (dc_list_item){.text = path, .path = path};
}

dc_list cli_list_images(int count, const char **args) {
    dc_list list = {.file = (char *)args[0]};
    for (int i = 0; i < count; i++) {
        struct dirent **entries = NULL;
        int found = scandir(args[i], &entries, is_named_as_image, versionsort);
        if (found == 0) exit(cli_fail(CLI_USAGE, "there are no images directly in the folder %s", args[i]));
        list.items = cli_need(reallocarray(list.items, (size_t)list.count + (size_t)abs(found), sizeof *list.items));
        if (found < 0) add_image(&list, "", args[i]);
        for (int k = 0; k < found; k++) {
            add_image(&list, args[i], entries[k]->d_name);
            free(entries[k]);
        }
        free(entries);
    }
    return list;
}

void cli_image_list_free(dc_list *list) {
    for (int i = 0; i < list->count; i++) free((char *)list->items[i].path);
    free(list->items);
}

/* FOLDER/NAME + ending, where NAME is the image's without its extension. */
static char *output_path(const char *folder, const char *image_path, const char *ending) {
    const char *name = basename(image_path), *extension = strrchr(name, '.');
    return joined(folder, name, (int)(extension ? (size_t)(extension - name) : strlen(name)), ending);
}

static int by_text(const void *a, const void *b) { return strcmp(*(char *const *)a, *(char *const *)b); }

static dc_status check_names_differ(const cli_image_outputs *outputs, const dc_list *images) {
    char **names = cli_need(calloc((size_t)images->count, sizeof *names));
    for (int i = 0; i < images->count; i++) names[i] = output_path("", images->items[i].path, "");
    qsort(names, (size_t)images->count, sizeof *names, by_text);
    int same = 1;
    while (same < images->count && strcmp(names[same - 1], names[same]) != 0) same++;
    if (same < images->count)
        dc_diagnostics_add(outputs->diagnostics, DC_ERROR, "unwritable", names[same],
                           "two images have this name, so their results would go to the same file");
    for (int i = 0; i < images->count; i++) free(names[i]);
    free(names);
    return same < images->count ? DC_INVALID : DC_OK;
}

static dc_status unwritable(const cli_image_outputs *outputs, const char *path) {
    dc_diagnostics_add(outputs->diagnostics, DC_ERROR, "unwritable", path, "cannot write it: %s", strerror(errno));
    return DC_IO_ERROR;
}

dc_status cli_prepare_outputs(const cli_image_outputs *outputs, const dc_list *images) {
    if (!outputs->drawings && !outputs->labels) return DC_OK;
    dc_status status = check_names_differ(outputs, images);
    for (int i = 0; outputs->labels && !outputs->replace_labels && i < images->count && status == DC_OK; i++) {
        char *path = output_path(outputs->labels, images->items[i].path, ".txt");
        if (access(path, F_OK) == 0) {
            dc_diagnostics_add(outputs->diagnostics, DC_ERROR, "unwritable", path,
                               "this label file exists; choose another folder, or add --replace-labels");
            status = DC_INVALID;
        }
        free(path);
    }
    const char *folders[] = {outputs->drawings, outputs->labels};
    for (int i = 0; i < 2 && status == DC_OK; i++) {
        if (!folders[i]) continue;
        char *inside = joined(folders[i], ".", 1, "");
        dc_make_folders_for(inside);
        if (access(inside, W_OK) != 0) status = unwritable(outputs, folders[i]);
        free(inside);
    }
    return status;
}

static float within(float fraction, int pixels) { return fminf(fmaxf(fraction, 0), 1) * (float)pixels; }

cli_edges cli_edges_of(const dc_prediction *prediction, const dc_detection *box) {
    return (cli_edges){.left = within(box->x - box->width / 2, prediction->width),
                       .top = within(box->y - box->height / 2, prediction->height),
                       .right = within(box->x + box->width / 2, prediction->width),
                       .bottom = within(box->y + box->height / 2, prediction->height)};
}

static dc_status write_labels(const dc_prediction *prediction, const char *path) {
    dc_atomic_file file;
    if (dc_atomic_open(&file, path) != DC_OK) return DC_IO_ERROR;
    file.skip_sync = true;
    float width = (float)prediction->width, height = (float)prediction->height;
    for (size_t i = 0; i < prediction->boxes->count; i++) {
        const dc_detection *box = &prediction->boxes->items[i];
        cli_edges at = cli_edges_of(prediction, box);
        if (at.right > at.left && at.bottom > at.top)
            fprintf(file.stream, "%d %.6f %.6f %.6f %.6f\n", box->class_index, (at.left + at.right) / 2 / width,
                    (at.top + at.bottom) / 2 / height, (at.right - at.left) / width, (at.bottom - at.top) / height);
    }
    return dc_atomic_commit(&file);
}

/* A name that the font cannot show gives way to the class's number. */
static void draw_name(const dc_list *names, int index, float confidence, dc_rectangle box, dc_image *image) {
    char *name = cli_class_name(names, index);
    bool ascii = true;
    for (const char *at = name; *at; at++) ascii &= (unsigned char)*at < 0x80;
    char *caption =
        ascii ? cli_text("%.40s %.0f%%", name, 100 * confidence) : cli_text("class %d %.0f%%", index, 100 * confidence);
    dc_draw_caption(image, box.left, box.top, caption, index);
    free(caption);
    free(name);
}

static dc_status write_drawing(const dc_list *names, const dc_prediction *prediction, const char *path) {
    dc_image image;
    dc_decode_options options = {.channels = 3, .ignore_exif = cli_ignores_exif()};
    if (dc_image_load(prediction->file->path, &options, &image) != DC_IMAGE_FINE) return DC_IO_ERROR;
    if (prediction->scores) {
        int best = 0;
        dc_top_classes(prediction->scores, prediction->score_count, 1, &best);
        draw_name(names, best, prediction->scores[best], (dc_rectangle){0}, &image);
    }
    for (size_t i = prediction->boxes ? prediction->boxes->count : 0; i-- > 0;) { /* the surest on top */
        const dc_detection *box = &prediction->boxes->items[i];
        cli_edges at = cli_edges_of(prediction, box);
        dc_rectangle frame = {.left = (int)at.left,
                              .top = (int)at.top,
                              .width = (int)(at.right - at.left),
                              .height = (int)(at.bottom - at.top)};
        dc_draw_frame(&image, frame, box->class_index);
        draw_name(names, box->class_index, box->confidence, frame, &image);
    }
    dc_status status = dc_image_save(&image, path);
    dc_image_free(&image);
    return status;
}

dc_status cli_write_outputs(const cli_image_outputs *outputs, const dc_prediction *prediction) {
    const char *image_path = prediction->file->path;
    dc_status status = DC_OK;
    if (outputs->labels) {
        char *path = output_path(outputs->labels, image_path, ".txt");
        if (write_labels(prediction, path) != DC_OK) status = unwritable(outputs, path);
        free(path);
    }
    if (outputs->drawings && status == DC_OK) {
        bool jpeg = fnmatch("*.jp?(e)g", image_path, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
        char *path = output_path(outputs->drawings, image_path, jpeg ? "_predicted.jpg" : "_predicted.png");
        if (write_drawing(outputs->names, prediction, path) != DC_OK) status = unwritable(outputs, path);
        free(path);
    }
    return status;
}
