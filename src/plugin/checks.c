/* `darkconv check`, run on each cfg and weights file as Darknet loads it, and on the data set that it will train on. */
#include "plugin/files.h"

#include "plugin/plugin.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

struct dc_cfg_source {
    size_t size;
    char text[]; /* as Darknet parsed it; then its path. Both end with a null. */
};

static _Thread_local dc_cfg_source *last_checked;

static const char *path_of(const dc_cfg_source *source) { return source->text + source->size + 1; }

static dc_cfg_source *make_source(const char *text, size_t size, const char *path) {
    dc_cfg_source *source = dc_need(calloc(1, sizeof *source + size + strlen(path) + 2));
    source->size = size;
    memcpy(source->text, text, size);
    memcpy(source->text + size + 1, path, strlen(path) + 1);
    return source;
}

static bool as_darknet(void) { return dc_setting_is("DARKCONV_AS_DARKNET", "1"); }

static dc_network *parse(const char *text, size_t size, const char *path, dc_diagnostics *found, dc_status *status) {
    dc_network *network = NULL;
    dc_read_options options = {.as_darknet = as_darknet(), .host = dc_plugin_host};
    *status = dc_network_parse(text, size, path, &options, found, &network);
    if (*status == DC_NO_MEMORY) dc_need(NULL);
    return network;
}

/* Shows what was found, once however often the file is loaded. Returns whether this host cannot accept it. */
static bool report(dc_diagnostics *found) {
    char *text = NULL;
    size_t size = 0;
    FILE *memory = dc_need(open_memstream(&text, &size));
    dc_diagnostics_write(found, DC_NOTE, false, memory);
    fclose(memory);
    if (size && dc_first_time(text)) fprintf(stderr, "\n%s", text);
    free(text);

    bool refused = dc_diagnostics_count(found, DC_ERROR) > 0;
    dc_diagnostics_destroy(found);
    return refused;
}

/* One byte past the limit is enough for the parser to refuse the file. */
static char *read_all(FILE *stream, const char *path, size_t *size) {
    char *text = NULL, chunk[BUFSIZ];
    FILE *memory = dc_need(open_memstream(&text, size));
    for (size_t count; ftell(memory) <= DC_MAX_CFG_BYTES && (count = fread(chunk, 1, sizeof chunk, stream));)
        if (fwrite(chunk, 1, count, memory) != count) dc_need(NULL);
    if (ferror(stream)) dc_fatal("cannot read %s: %s", path, strerror(errno));
    fclose(memory);
    return dc_need(text);
}

FILE *dc_check_cfg(FILE *stream, const char *path) {
    size_t size = 0;
    char *text = read_all(stream, path, &size);
    dc_diagnostics *found = dc_need(dc_diagnostics_create());
    dc_status status;
    dc_network *network = parse(text, size, path, found, &status);
    /* The files that it names: Darknet crashes without a tree. */
    if (status == DC_OK) dc_setup_check(network, NULL, &(dc_setup_options){.before_training = true}, found, NULL);
    const char *clean = network ? dc_network_clean_text(network) : NULL;
    free(last_checked);
    last_checked = clean ? make_source(clean, strlen(clean), path) : make_source(text, size, path);
    dc_network_destroy(network);
    free(text);
    if (report(found))
        dc_fatal("stopped by the errors in %s%s", path,
                 as_darknet() ? "" : ". DARKCONV_AS_DARKNET=1 accepts those that stock Darknet survives");
    return dc_need(fmemopen(last_checked->text, last_checked->size, "r"));
}

dc_cfg_source *dc_take_cfg(void) {
    dc_cfg_source *source = last_checked;
    last_checked = NULL;
    return source;
}

static dc_checked_weights examine(const dc_cfg_source *source, const char *path, dc_weights_options options,
                                  dc_diagnostics *found) {
    dc_checked_weights checked = {0};
    struct stat file;
    /* Darknet reports a missing file itself, and a pipe can be read only once. */
    if (!source || !path || stat(path, &file) || S_ISFIFO(file.st_mode) || S_ISCHR(file.st_mode)) return checked;
    dc_status status;
    checked.network = parse(source->text, source->size, path_of(source), NULL, &status);
    if (status == DC_OK) dc_weights_check(checked.network, path, &options, found, &checked.fit);
    return checked;
}

static void require_fit(dc_diagnostics *found, const dc_cfg_source *source, const char *path) {
    if (report(found) && !as_darknet())
        dc_fatal("stopped because %s does not fit %s. DARKCONV_AS_DARKNET=1 loads it as stock Darknet would", path,
                 path_of(source));
}

dc_checked_weights dc_check_weights(const dc_cfg_source *source, const char *path, dc_weights_options options) {
    options.for_training &= !as_darknet();
    dc_diagnostics *found = dc_need(dc_diagnostics_create());
    dc_checked_weights checked = examine(source, path, options, found);
    require_fit(found, source, path);
    return checked;
}

void dc_check_read_weights(const dc_cfg_source *source, const char *path, int64_t bytes_read, bool met_end) {
    dc_diagnostics *found = dc_need(dc_diagnostics_create());
    dc_checked_weights checked = examine(source, path, (dc_weights_options){0}, found);
    dc_network_destroy(checked.network);
    bool wanted_all = met_end || bytes_read >= checked.fit.expected_bytes;
    if (wanted_all)
        require_fit(found, source, path);
    else
        dc_diagnostics_destroy(found);
}

/* The cfg was accepted as it loaded, when nothing said that it would be trained. */
static void check_cfg_for_training(const dc_cfg_source *source) {
    dc_network *network = NULL;
    dc_read_options options = {.as_darknet = as_darknet(), .host = dc_plugin_host, .for_training = true};
    dc_diagnostics *found = dc_need(dc_diagnostics_create());
    dc_status status = dc_network_parse(source->text, source->size, path_of(source), &options, found, &network);
    dc_network_destroy(network);
    if (status == DC_OK)
        dc_diagnostics_destroy(found);
    else if (report(found))
        dc_fatal("stopped before training by the errors in %s", path_of(source));
}

void dc_check_setup(const dc_cfg_source *source, const char *data_path, const dc_setup_options *options) {
    if (!source) return;
    check_cfg_for_training(source);
    dc_status status;
    dc_network *network = parse(source->text, source->size, path_of(source), NULL, &status);
    dc_diagnostics *found = dc_need(dc_diagnostics_create());
    if (status == DC_OK && dc_setup_check(network, data_path, options, found, NULL) == DC_NO_MEMORY) dc_need(NULL);
    dc_network_destroy(network);
    if (report(found) && !as_darknet())
        dc_fatal("stopped before training by the errors in the data set of %s. DARKCONV_AS_DARKNET=1 trains on it as "
                 "stock Darknet would",
                 data_path);
}
