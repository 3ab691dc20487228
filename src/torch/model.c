#include "torch/model.h"

#include "torch/python.h"

#include <darkconv/torch.h>

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { BODY = 8 }; /* the indent of a method's statements */

typedef struct writer {
    const dc_network *network;
    const dc_use *uses;
    FILE *out;
    FILE *statement; /* gathers one statement, flat, in `text` */
    char *text;
    size_t size;
    bool failed;
} writer;

static void end_statement(writer *w) {
    fputc('\0', w->statement);
    w->failed |= fflush(w->statement) != 0 || ferror(w->statement);
    if (!w->failed) dc_python_statement(w->out, BODY, w->text);
    rewind(w->statement);
}

/* The variable that holds the output of layer `index`, or the input for -1. */
static void write_variable(writer *w, int index) {
    if (!w->uses[index + 1].kept)
        fputc('x', w->statement);
    else if (index < 0)
        fputs("image", w->statement);
    else
        fprintf(w->statement, "x%d", index);
}

static void write_construction(writer *w, const dc_layer *layer) {
    dc_torch_layer mapped;
    dc_torch_map(w->network, layer->index, &mapped);
    fprintf(w->out, "        # line %d: [%s]", layer->line, dc_layer_type_name(layer->type));
    if (!mapped.step_count) {
        fputs(dc_is_loss(layer) ? " is a training loss, left to you\n" : " is not translated\n", w->out);
        return;
    }
    fprintf(w->out, " -> %dx%dx%d\n", layer->output.c, layer->output.h, layer->output.w);
    fprintf(w->statement, "self.layer%d = ", layer->index);
    /* A layer with parameters is always named steps, so that the keys of its tensors follow one pattern. */
    if (mapped.step_count == 1 && !layer->tensor_count) {
        dc_torch_step_write(&mapped.steps[0], w->statement);
    } else {
        for (int i = 0; i < mapped.step_count; i++) {
            fprintf(w->statement, "%s%s=", i ? ", " : "Layer(", mapped.steps[i].name);
            dc_torch_step_write(&mapped.steps[i], w->statement);
        }
        fputc(')', w->statement);
    }
    end_statement(w);
}

static void write_call(writer *w, const dc_layer *layer) {
    write_variable(w, layer->index);
    fprintf(w->statement, " = self.layer%d(", layer->index);
    bool route = layer->type == DC_LAYER_ROUTE;
    if (!route) write_variable(w, dc_takes_previous(layer) ? layer->index - 1 : -1);
    for (int i = 0; i < layer->source_count; i++) {
        if (i || !route) fputs(", ", w->statement);
        write_variable(w, layer->sources[i]);
    }
    if (layer->shares >= 0) fprintf(w->statement, ", self.layer%d", layer->shares);
    fputc(')', w->statement);
    end_statement(w);
}

static void write_forward(writer *w) {
    fputs("\n    def forward(self, x: Tensor) -> tuple[Tensor, ...]:\n"
          "        \"\"\"The raw input of each head, then the last output if no head takes it.\"\"\"\n",
          w->out);
    if (w->uses[0].kept) fputs("        image = x\n", w->out);
    int size = dc_network_size(w->network), returned = 0;
    for (int i = 0; i < size; i++) {
        const dc_layer *layer = dc_network_layer(w->network, i);
        if (w->uses[i + 1].read || !(dc_is_output_head(layer) || dc_is_loss(layer))) write_call(w, layer);
    }
    for (int i = -1; i < size; i++) {
        if (!w->uses[i + 1].returned) continue;
        fputs(returned++ ? ", " : "return (", w->statement);
        write_variable(w, i);
    }
    fputs(returned == 1 ? ",)" : ")", w->statement);
    end_statement(w);
}

static bool finds_boxes(const dc_layer *layer) { return dc_is_output_head(layer) && layer->type != DC_LAYER_SOFTMAX; }

/* Leaving one head's boxes out would be an approximation, so it is all of them or none. */
static bool can_decode(const dc_network *network) {
    bool any = false;
    for (int i = 0; i < dc_network_size(network); i++) {
        if (!finds_boxes(dc_network_layer(network, i))) continue;
        dc_torch_layer mapped;
        dc_torch_map(network, i, &mapped);
        if (mapped.refusal) return false;
        any = true;
    }
    return any;
}

static void write_decode(writer *w) {
    fputs("\n    def decode(self, outputs: Sequence[Tensor], size: Sequence[int]) -> Detections:\n"
          "        \"\"\"The boxes in what forward returned for an input of size (height, width).\"\"\"\n",
          w->out);
    for (int i = 0, output = 0, decoded = 0; i < dc_network_size(w->network); output += w->uses[i++].returned) {
        if (!finds_boxes(dc_network_layer(w->network, i))) continue;
        fprintf(w->statement, "%sself.layer%d.decode(outputs[%d], size)", decoded++ ? ", " : "return join(", i, output);
    }
    fputc(')', w->statement);
    end_statement(w);
}

/* Anything in a file's name that could mean something to Python, or to an editor, becomes '_'. */
static void write_file_name(FILE *stream, const char *path) {
    const char *name = basename(path);
    for (size_t i = 0; name[i] && i < 48; i++)
        fputc(isascii(name[i]) && (isalnum(name[i]) || strchr(".-+ ", name[i])) ? name[i] : '_', stream);
}

/* The last head that finds boxes, or else the last [softmax]; null if there is neither. */
static const dc_layer *last_head(const dc_network *network) {
    const dc_layer *head = NULL;
    for (int i = 0; i < dc_network_size(network); i++) {
        const dc_layer *layer = dc_network_layer(network, i);
        if (finds_boxes(layer) || (dc_is_output_head(layer) && !(head && finds_boxes(head)))) head = layer;
    }
    return head;
}

/* Darknet's greedynms is diounms with a fixed power, and its cornersnms is the default by another name. */
static void write_suppression(writer *w, const dc_layer *head) {
    const char *kind = dc_layer_string(head, "nms_kind");
    bool greedy = kind && strcmp(kind, "greedynms") == 0, diou = kind && strcmp(kind, "diounms") == 0;
    if (greedy || diou)
        fprintf(w->out, "    distance_power = %.7g  # nms_kind=%s\n", greedy ? 0.6 : dc_layer_float(head, "beta_nms"),
                kind);
}

static void write_class(writer *w) {
    bool decodes = can_decode(w->network);
    const dc_layer *head = last_head(w->network), *net = dc_network_layer(w->network, -1);
    bool classifies = head && !finds_boxes(head);
    const char *base = classifies ? "Classifier" : "Prepared";
    fprintf(w->out, "class Model(%s):\n    \"\"\"The network in ", decodes ? "Detector" : base);
    write_file_name(w->out, dc_network_name(w->network));
    fprintf(w->out,
            ", layer for layer.\"\"\"\n\n    input_shape = (%d, %d, %d)  # the cfg's channels, height and width\n",
            net->output.c, net->output.h, net->output.w);
    if (!classifies && dc_layer_int(net, "letter_box")) fputs("    letter_box = True\n", w->out);
    if (decodes) write_suppression(w, head);
    fputs("\n"
          "    def __init__(self) -> None:\n"
          "        super().__init__()\n"
          "        self.metadata: dict[str, str] = {}  # the header of the .weights file\n",
          w->out);
    for (int i = 0; i < dc_network_size(w->network); i++) write_construction(w, dc_network_layer(w->network, i));
    write_forward(w);
    if (decodes) write_decode(w);
    fputs("\n\nINPUT_SHAPE = Model.input_shape\n", w->out);
}

dc_status dc_write_model(const dc_network *network, const dc_use *uses, FILE *stream) {
    char *model = NULL;
    size_t size = 0;
    writer w = {.network = network, .uses = uses, .out = open_memstream(&model, &size)};
    w.statement = open_memstream(&w.text, &w.size);
    w.failed = !w.out || !w.statement;
    if (!w.failed) write_class(&w);
    if (w.statement) fclose(w.statement);
    if (w.out) w.failed |= ferror(w.out) | (fclose(w.out) != 0);
    if (!w.failed) dc_python_module(stream, model);
    free(w.text);
    free(model);
    return w.failed ? DC_NO_MEMORY : DC_OK;
}
