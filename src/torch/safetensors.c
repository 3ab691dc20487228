#include "torch/safetensors.h"

#include "torch/transfer.h"

#include <darkconv/torch.h>

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define METADATA "__metadata__"

json_t *dc_shape_json(const dc_torch_tensor *parameter) {
    json_t *shape = json_array();
    int failed = 0;
    for (int i = 0; i < parameter->rank; i++) failed |= json_array_append_new(shape, json_integer(parameter->dims[i]));
    if (!failed) return shape;
    json_decref(shape);
    return NULL;
}

static json_t *pack_origin(const dc_origin *origin) {
    const dc_weights_header *header = &origin->header;
    json_t *version = json_sprintf("%d.%d.%d", header->major, header->minor, header->revision);
    json_t *seen = json_sprintf("%" PRIu64, header->seen);
    json_t *layers = origin->layers < DC_MAX_LAYERS ? json_sprintf("%d", origin->layers) : NULL;
    return json_pack("{s:s,s:o,s:o,s:o*}", "format", "pt", "darknet_version", version, "darknet_seen", seen,
                     "darknet_layers", layers);
}

dc_status dc_safetensors_begin(FILE *stream, const dc_origin *origin, const dc_torch_tensor *parameters, size_t count) {
    json_t *contents = json_object();
    int failed = json_object_set_new(contents, METADATA, pack_origin(origin));
    json_int_t begin = 0;
    for (const dc_torch_tensor *parameter = parameters; parameter < parameters + count; parameter++) {
        json_int_t end = begin + parameter->count * (json_int_t)sizeof(float);
        json_t *entry = json_pack("{s:s,s:o,s:[I,I]}", "dtype", "F32", "shape", dc_shape_json(parameter),
                                  "data_offsets", begin, end);
        failed |= json_object_set_new(contents, parameter->name, entry);
        begin = end;
    }
    char *text = failed ? NULL : json_dumps(contents, JSON_COMPACT);
    json_decref(contents);
    if (!text) return DC_NO_MEMORY;
    uint64_t size = (strlen(text) + 7) / 8 * 8; /* padded with spaces, so that the values are aligned */
    fwrite(&size, sizeof size, 1, stream);
    fprintf(stream, "%-*s", (int)size, text);
    free(text);
    return ferror(stream) ? DC_IO_ERROR : DC_OK;
}

/* Reads a decimal number that `stop` follows, and moves past both. */
static bool take_int(const char **text, char stop, int32_t *out) {
    char *end = NULL;
    long long value = strtoll(*text, &end, 10);
    bool good = end != *text && *end == stop && value >= INT32_MIN && value <= INT32_MAX;
    *out = (int32_t)value;
    *text = end + 1;
    return good;
}

static bool take_count(const char *text, uint64_t *out) {
    errno = 0;
    *out = strtoull(text, NULL, 10);
    return *text && !text[strspn(text, "0123456789")] && errno == 0;
}

/* Keys that are absent, as after a plain save_file(), leave the defaults. */
static bool unpack_origin(json_t *metadata, dc_origin *origin) {
    const char *version = NULL, *seen = NULL, *layers = NULL;
    dc_weights_header *header = &origin->header;
    if (!metadata || json_is_null(metadata)) return true;
    if (json_unpack(metadata, "{s?s,s?s,s?s}", "darknet_version", &version, "darknet_seen", &seen, "darknet_layers",
                    &layers) != 0)
        return false;
    if (version && !(take_int(&version, '.', &header->major) && take_int(&version, '.', &header->minor) &&
                     take_int(&version, '\0', &header->revision)))
        return false;
    return (!seen || take_count(seen, &header->seen)) && (!layers || take_int(&layers, '\0', &origin->layers));
}

static dc_status parse_contents(FILE *stream, size_t size, const char *name, dc_diagnostics *diagnostics,
                                dc_safetensors *out) {
    char *text = malloc(size + 1);
    if (!text) return DC_NO_MEMORY;
    json_error_t error;
    out->tensors = json_loadb(text, fread(text, 1, size, stream), JSON_REJECT_DUPLICATES, &error);
    free(text);
    if (ferror(stream)) return dc_report_io(diagnostics, "read", name);
    if (!json_is_object(out->tensors)) {
        dc_diagnostics_add(diagnostics, DC_ERROR, "safetensors-format", name, "its list of tensors is damaged: %s",
                           out->tensors ? "it is no JSON object" : error.text);
        return DC_INVALID;
    }
    if (!unpack_origin(json_object_get(out->tensors, METADATA), &out->origin)) {
        dc_diagnostics_add(diagnostics, DC_ERROR, "safetensors-format", name,
                           "its metadata is damaged: darknet_version must be like \"0.2.5\", and darknet_seen and "
                           "darknet_layers whole numbers in quotes");
        return DC_INVALID;
    }
    json_object_del(out->tensors, METADATA);
    return DC_OK;
}

dc_status dc_safetensors_read(FILE *stream, const char *name, dc_diagnostics *diagnostics, dc_safetensors *out) {
    *out = (dc_safetensors){.origin = DC_NO_ORIGIN};
    uint64_t size = 0;
    off_t length = fseeko(stream, 0, SEEK_END) == 0 ? ftello(stream) : -1;
    if (length < 0 || fseeko(stream, 0, SEEK_SET) != 0) return dc_report_io(diagnostics, "read", name);
    bool begins = fread(&size, sizeof size, 1, stream) == 1 && ungetc(fgetc(stream), stream) == '{';
    if (ferror(stream)) return dc_report_io(diagnostics, "read", name);
    if (!begins) {
        bool zip = memcmp(&size, "PK\3\4", 4) == 0;
        dc_diagnostics_add(diagnostics, DC_ERROR, "safetensors-format", name, "this is not a safetensors file%s",
                           zip ? ", but a zip such as torch.save writes; use save() from model.py" : "");
    } else if (size > DC_MAX_SAFETENSORS_HEADER) {
        dc_diagnostics_add(diagnostics, DC_ERROR, "safetensors-format", name,
                           "its list of tensors claims %" PRIu64 " bytes; the limit is %d", size,
                           DC_MAX_SAFETENSORS_HEADER);
    } else if (size + sizeof size > (uint64_t)length) {
        dc_diagnostics_add(diagnostics, DC_ERROR, "safetensors-cut", name,
                           "the file is cut short within its list of tensors, so it has no values for any layer");
    } else {
        out->data_start = (int64_t)(size + sizeof size);
        out->bytes = length - out->data_start;
        return parse_contents(stream, size, name, diagnostics, out);
    }
    return DC_INVALID;
}

bool dc_safetensors_entry(json_t *tensor, dc_entry *out) {
    json_t *shape = NULL;
    json_int_t begin = 0, end = 0;
    int failed =
        json_unpack(tensor, "{s:s,s:o,s:[I,I!]}", "dtype", &out->dtype, "shape", &shape, "data_offsets", &begin, &end);
    out->shape = shape, out->begin = begin, out->end = end;
    return !failed && json_is_array(shape) && begin >= 0 && end >= begin;
}
