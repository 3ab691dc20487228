#include "data_file.h"

#include "parser/bytes.h"
#include "parser/model.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A .data file reads like a cfg of one nameless section. */
typedef struct data_reader {
    dc_data_file file; /* first, so that the public pointer leads back here */
    dc_network network;
    dc_node node;
    char *bytes;
    size_t size;
} data_reader;

static const char *joined(data_reader *reader, const char *folder, const char *path) {
    return *path == '/' ? path : dc_text(&reader->node, "%s%s", folder, path);
}

/* Darknet looks only from where it is run, which is usually the .data file's folder or the one above. Gives the first
 * of `usual` and those folders from which `path` exists; `usual` if there is none. */
static const char *folder_with(data_reader *reader, const char *usual, const char *path) {
    const char *name = reader->file.name;
    const char *own = dc_text(&reader->node, "%.*s", (int)(basename(name) - name), name);
    const char *folders[] = {usual, "", own, joined(reader, own, "../")};
    for (int i = 0; i < DC_COUNT(folders); i++)
        if (access(joined(reader, folders[i], path), F_OK) == 0) return folders[i];
    return usual;
}

/* A path as a shell, or Windows, would take it. */
static const char *plain_path(data_reader *reader, const char *written) {
    size_t length = strlen(written);
    int quoted = length > 2 && strchr("\"'", *written) && written[length - 1] == *written;
    char *path = dc_text(&reader->node, "%.*s", (int)length - 2 * quoted, written + quoted);
    for (char *at = strchr(path, '\\'); at; at = strchr(at, '\\')) *at = '/';
    const char *home = getenv("HOME");
    return home && strncmp(path, "~/", 2) == 0 ? dc_text(&reader->node, "%s%s", home, path + 1) : path;
}

static bool exists_somewhere(data_reader *reader, const char *path) {
    return access(joined(reader, folder_with(reader, "", path), path), F_OK) == 0;
}

static void mend_paths(data_reader *reader) {
    for (dc_value *value = reader->node.values; value; value = value->next) {
        if (value->key->type != DC_PATH || value->unknown) continue;
        const char *plain = plain_path(reader, value->string);
        if (exists_somewhere(reader, value->string) || !exists_somewhere(reader, plain)) continue;
        dc_complain(
            &reader->node, value->key->name, DC_CODE_UNKNOWN_VALUE,
            "Darknet takes quotes, backslashes and ~ as part of the name, and finds no such file; write %s=%.200s",
            value->key->name, plain);
        dc_fix(&reader->network.source, value->entry->value_at, plain);
        value->string = plain;
    }
}

static void choose_folder(data_reader *reader) {
    const char *key = dc_layer_has(&reader->node.layer, "train") ? "train" : "valid";
    const char *list = dc_layer_string(&reader->node.layer, key);
    reader->file.folder = list ? folder_with(reader, "", list) : "";
    if (*reader->file.folder)
        dc_complain(&reader->node, key, DC_CODE_DATA_FOLDER,
                    "%.200s is not found from the current folder, where Darknet looks, but is from %.200s; run Darknet "
                    "there. The other paths are taken from there too",
                    list, reader->file.folder);
}

static const char *locate(data_reader *reader, const char *key) {
    const char *written = dc_layer_string(&reader->node.layer, key);
    if (!written) return NULL;
    const char *folder = folder_with(reader, reader->file.folder, written);
    const char *path = joined(reader, folder, written);
    if (strcmp(folder, reader->file.folder) != 0) {
        dc_complain(&reader->node, key, DC_CODE_DATA_FOLDER,
                    "%.200s is found only as %.200s, where Darknet does not look: it opens every path from the folder "
                    "where it is run. Write %s=%.200s",
                    written, path, key, path);
        if (!*reader->file.folder) dc_fix(&reader->network.source, dc_where(&reader->node, key), path);
    }
    return path;
}

/* Why these parts are no .data file; null if they are one. */
static const char *other_kind(const dc_part *part) {
    if (part->next) return "has sections, as a cfg does";
    if (!part->entries) return "is empty";
    bool yaml = false;
    for (const dc_entry *entry = part->entries; entry; entry = entry->next) {
        if (entry->key_flaw == DC_FLAW_COLON && (strcmp(entry->key, "nc") == 0 || strcmp(entry->key, "val") == 0))
            yaml = true;
    }
    if (yaml) return "is the YAML of another YOLO; write classes=, train=, valid=, names= and backup=, a line each";
    for (const dc_entry *entry = part->entries; entry; entry = entry->next)
        if (entry->stock_value || (*entry->value && dc_find_key(&dc_data_section, entry->key))) return NULL;
    return "has no key at all, such as classes= or train=. Is it the list of names, or of images?";
}

static dc_status read_keys(void *context) {
    data_reader *reader = context;
    dc_source *source = &reader->network.source;
    source->name = reader->file.name = dc_copy_text(&source->arena, source->name, strlen(source->name));
    dc_status status = dc_decode(source, reader->bytes, reader->size, ".data file");
    if (status != DC_OK) return status;
    dc_part *part = dc_read_parts(source);
    if (!part) return DC_INVALID;
    if (other_kind(part)) {
        dc_report(source, DC_CODE_NOT_A_CFG, part->next ? part->next->at : part->at, "this is not a .data file: it %s",
                  other_kind(part));
        return DC_INVALID;
    }
    if (part->at.end > part->at.start && part->entries->key_at.line == 1)
        dc_report(source, DC_CODE_ENCODING | (strcmp(part->entries->key, "classes") == 0 ? 0 : DC_CRASHES), part->at,
                  "the file starts with a UTF-8 byte order mark (BOM), which hides this key from Darknet; save it "
                  "without one");
    reader->node = (dc_node){.network = &reader->network, .section = &dc_data_section, .part = part};
    dc_bind_keys(&reader->node);

    dc_data_file *file = &reader->file;
    mend_paths(reader);
    choose_folder(reader);
    file->train = locate(reader, "train");
    file->valid = locate(reader, "valid");
    file->names = locate(reader, "names");
    file->labels = locate(reader, "labels");
    const char *backup = dc_layer_string(&reader->node.layer, "backup");
    file->backup = backup ? joined(reader, file->folder, backup) : NULL;
    file->keys = &reader->node.layer;
    return source->counts[DC_ERROR] ? DC_INVALID : DC_OK;
}

dc_status dc_data_file_read(const char *path, bool as_darknet, dc_diagnostics *diagnostics, dc_data_file **out) {
    *out = NULL;
    data_reader *reader = calloc(1, sizeof *reader);
    if (!reader) return DC_NO_MEMORY;
    dc_source *source = &reader->network.source;
    *source = (dc_source){
        .name = path, .host = &dc_hosts[DC_HOST_ALEXEYAB], .diagnostics = diagnostics, .as_darknet = as_darknet};
    size_t first = dc_diagnostics_size(diagnostics);
    dc_status status = dc_read_path(path, DC_MAX_CFG_BYTES, &reader->bytes, &reader->size);
    if (status == DC_IO_ERROR) dc_unreadable(path, diagnostics);
    if (status == DC_OK) status = dc_arena_run(&source->arena, read_keys, reader);
    dc_diagnostics_sort(diagnostics, first);
    source->diagnostics = NULL;
    free(reader->bytes);
    if (reader->file.keys)
        *out = &reader->file;
    else
        dc_data_file_destroy(&reader->file);
    return status;
}

void dc_data_file_destroy(dc_data_file *data) {
    data_reader *reader = (data_reader *)data;
    if (reader) dc_arena_free(&reader->network.source.arena);
    free(reader);
}
