#include "torch/steps.h"

#include <assert.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define BUILT_IN "nn."

dc_torch_step *dc_step(dc_torch_layer *layer, const char *name, const char *module) {
    assert(layer->step_count < DC_TORCH_MAX_STEPS);
    dc_torch_step *step = &layer->steps[layer->step_count++];
    bool custom = strncmp(module, BUILT_IN, strlen(BUILT_IN)) != 0;
    *step = (dc_torch_step){.name = name, .module = custom ? module : module + strlen(BUILT_IN), .custom = custom};
    return step;
}

dc_torch_step *dc_main_step(dc_torch_layer *layer, const char *name, const char *module) {
    layer->main_step = layer->step_count;
    return dc_step(layer, name, module);
}

static dc_torch_arg *add(dc_torch_step *step, const char *name, dc_torch_kind kind, int count) {
    assert(step->arg_count < DC_TORCH_MAX_ARGS);
    dc_torch_arg *arg = &step->args[step->arg_count++];
    *arg = (dc_torch_arg){.name = name, .kind = kind, .count = count};
    return arg;
}

static dc_torch_arg *add_integers(dc_torch_step *step, const char *name, dc_torch_kind kind, int count,
                                  const int *values) {
    dc_torch_arg *arg = add(step, name, kind, count);
    for (int i = 0; i < count; i++) arg->storage.numbers[i] = values[i];
    return arg;
}

dc_torch_arg *dc_arg_number(dc_torch_step *step, const char *name, double value) {
    dc_torch_arg *arg = add(step, name, DC_TORCH_NUMBER, 1);
    arg->storage.numbers[0] = value;
    return arg;
}

void dc_arg_positional(dc_torch_step *step, const char *name, double value) {
    dc_arg_number(step, name, value)->positional = true;
}

void dc_arg_optional(dc_torch_step *step, const char *name, double value, double usual) {
    dc_arg_number(step, name, value)->implied = value == usual;
}

dc_torch_arg *dc_arg_bool(dc_torch_step *step, const char *name, bool value) {
    return add_integers(step, name, DC_TORCH_BOOL, 1, (int[]){value});
}

void dc_arg_flag(dc_torch_step *step, const char *name, bool value) {
    dc_arg_bool(step, name, value)->implied = !value;
}

void dc_arg_string(dc_torch_step *step, const char *name, const char *value) {
    add(step, name, DC_TORCH_STRING, 0)->text = value;
}

dc_torch_arg *dc_arg_hw(dc_torch_step *step, const char *name, int height, int width) {
    return add_integers(step, name, DC_TORCH_HW, 2, (int[]){height, width});
}

void dc_arg_tuple(dc_torch_step *step, const char *name, int count, const int *values) {
    add_integers(step, name, DC_TORCH_TUPLE, count, values);
}

void dc_arg_shape(dc_torch_step *step, const char *name, dc_shape shape) {
    dc_arg_tuple(step, name, 3, (int[]){shape.c, shape.h, shape.w});
}

void dc_arg_anchors(dc_torch_step *step, const dc_layer *head) {
    dc_torch_arg *arg = add(step, "anchors", DC_TORCH_PAIRS, 0);
    int picked = dc_layer_list(head, "mask", &arg->storage.mask);
    if (!picked) arg->storage.mask = NULL;
    arg->count = 2 * (picked ? picked : dc_layer_int(head, "num"));
    arg->storage.list_size = dc_layer_list(head, "anchors", &arg->storage.list);
}

double dc_torch_value(const dc_torch_arg *arg, int index) {
    if (index < 0 || index >= arg->count) return NAN;
    if (arg->kind != DC_TORCH_PAIRS) return arg->storage.numbers[index];
    double place = arg->storage.mask ? 2 * arg->storage.mask[index / 2] + index % 2 : index;
    /* make_yolo_layer and its kin fill the anchors with 0.5 before the cfg's are read. */
    return place >= 0 && place < arg->storage.list_size ? arg->storage.list[(int)place] : 0.5;
}

/* The shortest text that gives the same float32, which is all that Darknet keeps of a number. */
static void write_number(double value, FILE *stream) {
    if (!isfinite(value)) {
        fputs(isnan(value) ? "math.nan" : value < 0 ? "-math.inf" : "math.inf", stream);
    } else if (value == rint(value) && fabs(value) <= INT32_MAX) {
        fprintf(stream, "%d", (int)value);
    } else {
        char text[32];
        for (int digits = 1; digits <= FLT_DECIMAL_DIG; digits++) {
            snprintf(text, sizeof text, "%.*g", digits, value);
            if (strtof(text, NULL) == (float)value) break;
        }
        for (const char *c = text; *c; c++) /* The host program's locale may have a decimal comma. */
            if (*c != '+') fputc(*c == ',' ? '.' : *c, stream);
    }
}

static void write_tuple(const dc_torch_arg *arg, int first, int count, FILE *stream) {
    for (int i = 0; i < count; i++) {
        fputs(i ? ", " : "(", stream);
        write_number(dc_torch_value(arg, first + i), stream);
    }
    fputc(')', stream);
}

static void write_value(const dc_torch_arg *arg, FILE *stream) {
    double first = dc_torch_value(arg, 0);
    if (arg->kind == DC_TORCH_STRING) {
        fprintf(stream, "\"%s\"", arg->text);
    } else if (arg->kind == DC_TORCH_BOOL) {
        fputs(first != 0 ? "True" : "False", stream);
    } else if (arg->kind == DC_TORCH_NUMBER || (arg->kind == DC_TORCH_HW && first == dc_torch_value(arg, 1))) {
        write_number(first, stream);
    } else if (arg->kind == DC_TORCH_PAIRS) {
        fputc('[', stream);
        for (int i = 0; i < arg->count; i += 2) {
            if (i) fputs(", ", stream);
            write_tuple(arg, i, 2, stream);
        }
        fputc(']', stream);
    } else {
        write_tuple(arg, 0, arg->count, stream);
    }
}

void dc_torch_step_write(const dc_torch_step *step, FILE *stream) {
    fprintf(stream, "%s%s(", step->custom ? "" : BUILT_IN, step->module);
    const char *separator = "";
    for (const dc_torch_arg *arg = step->args; arg < step->args + step->arg_count; arg++) {
        if (arg->implied) continue;
        fputs(separator, stream);
        if (!arg->positional) fprintf(stream, "%s=", arg->name);
        write_value(arg, stream);
        separator = ", ";
    }
    fputc(')', stream);
}
