/* Building a dc_torch_layer, step by step and argument by argument. */
#ifndef DC_TORCH_STEPS_H
#define DC_TORCH_STEPS_H

#include <darkconv/torch.h>

/* Appends a module, written as model.py names it: "nn.Conv2d", or "Route" for one that model.py defines. */
dc_torch_step *dc_step(dc_torch_layer *layer, const char *name, const char *module);
/* The same, for the step that the section is named for. */
dc_torch_step *dc_main_step(dc_torch_layer *layer, const char *name, const char *module);

dc_torch_arg *dc_arg_number(dc_torch_step *step, const char *name, double value);
void dc_arg_positional(dc_torch_step *step, const char *name, double value);
/* `usual` is the constructor's default. */
void dc_arg_optional(dc_torch_step *step, const char *name, double value, double usual);
dc_torch_arg *dc_arg_bool(dc_torch_step *step, const char *name, bool value);
/* A bool whose default is False. */
void dc_arg_flag(dc_torch_step *step, const char *name, bool value);
void dc_arg_string(dc_torch_step *step, const char *name, const char *value);
dc_torch_arg *dc_arg_hw(dc_torch_step *step, const char *name, int height, int width);
void dc_arg_tuple(dc_torch_step *step, const char *name, int count, const int *values);
void dc_arg_shape(dc_torch_step *step, const char *name, dc_shape shape);
/* The anchors that a head uses: those that its mask picks, or else the first `num`. */
void dc_arg_anchors(dc_torch_step *step, const dc_layer *head);

/* Appends the module for one of Darknet's activations; nothing for "linear" or null. */
void dc_activation_step(dc_torch_layer *layer, const char *activation);

#endif
