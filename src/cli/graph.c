/* Left to itself, dot draws a deep network as one thread many screens long. So we fold the layers into columns and
 * lead each route and shortcut along a lane between them; Graphviz only draws (layout=nop2). */
#include "cli/graph.h"

#include "cli/describe.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* In points. */
enum { BOX_WIDTH = 192, BOX_HEIGHT = 32, ROW_PITCH = 46, LANE_PITCH = 9, MARGIN = 16, ARROW = 6, PORT_OFFSET = 6 };
enum { LINE_LENGTH = 27, MOST_ROWS = 40, LANES = 6, COLUMN_PITCH = BOX_WIDTH + 2 * MARGIN + (LANES - 1) * LANE_PITCH };

typedef struct point {
    int x, y;
} point;

typedef struct cell {
    int column, row;
} cell;

typedef struct picture {
    FILE *stream;
    cell *cells;                          /* by layer, from -1 */
    int (*gutters)[LANES][MOST_ROWS + 1]; /* right of each column: the signal in each lane, from above the first row */
    int signal;                           /* of the edge being routed; edges from one layer may share a lane */
    int overhead_free[LANES];             /* above the columns: the gutter from which each lane is free */
} picture;

static point centre(cell at) { return (point){at.column * COLUMN_PITCH, -at.row * ROW_PITCH}; }

/* A new size of map, or a new branch after a head, is a good place for a new column. */
static bool starts_stage(const dc_layer *layer, const dc_layer *before) {
    return layer->output.w < layer->input.w || dc_layer_int(before, "classes");
}

static int place_layers(const dc_network *network, cell *cells) {
    int rows = (int)fmin(fmax(sqrt(5.0 * dc_network_size(network)), 8), MOST_ROWS);
    cell at = cells[-1] = (cell){0, 0};
    for (int i = 0; i < dc_network_size(network); i++) {
        bool stage = starts_stage(dc_network_layer(network, i), dc_network_layer(network, i - 1));
        at.row++;
        if (at.row == rows || (stage && 2 * at.row >= rows)) at = (cell){at.column + 1, 0};
        cells[i] = at;
    }
    return at.column + 1;
}

static const char *fill_colour(const dc_layer *layer) {
    if (!layer->output.c) return "#ff9c9c";
    if (layer->type == DC_LAYER_NET) return "#eeeeee";
    if (layer->type == DC_LAYER_ROUTE) return "#ffe2b8";
    if (layer->source_count) return "#cfeccf";
    if (layer->type >= DC_LAYER_YOLO) return "#e6d2f5";
    return layer->parameters || layer->shares >= 0 ? "#d9e8fb" : "#fbf6cf";
}

/* One line of a label, cut to fit its box. */
static void write_line(FILE *stream, const char *text) {
    int room = strlen(text) > LINE_LENGTH ? LINE_LENGTH - 3 : LINE_LENGTH;
    for (; *text && room--; text++) {
        if (*text == '"' || *text == '\\') fputc('\\', stream);
        if (*text == '&')
            fputs("&amp;", stream);
        else
            fputc(*text, stream);
    }
    if (*text) fputs("...", stream);
}

static void write_box(const picture *p, const dc_layer *layer) {
    char *window = cli_describe_window(layer), *options = cli_describe_options(layer);
    const char *name = layer->type == DC_LAYER_CONVOLUTIONAL ? "conv" : layer->section;
    char *title = layer->index < 0 ? cli_text("input") : cli_text("%d  %s %s", layer->index, name, window);
    dc_shape shape = layer->output;
    point at = centre(p->cells[layer->index]);
    fprintf(p->stream, "  %d [label=\"", layer->index);
    char *result =
        shape.c ? cli_text("%dx%dx%d%s%s", shape.c, shape.h, shape.w, *options ? "  " : "", options) : cli_text("?");
    write_line(p->stream, title);
    fputs("\\n", p->stream);
    write_line(p->stream, result);
    fprintf(p->stream, "\", tooltip=\"line %d %s\", fillcolor=\"%s\", pos=\"%d,%d\"];\n", layer->line, options,
            fill_colour(layer), at.x, at.y);
    free(result);
    free(title);
    free(window);
    free(options);
}

/* The x of a lane right of `column` that is free between two rows; -1 is above the first. */
static int take_gutter(picture *p, int column, int row_a, int row_b) {
    int first = 1 + (row_a < row_b ? row_a : row_b), last = 1 + (row_a < row_b ? row_b : row_a), lane = 0;
    if (row_a >= 0 && row_a < row_b) last--; /* An edge that comes down ends above the next one that leaves. */
    for (int row = first; row <= last && lane + 1 < LANES; row++) {
        int signal = p->gutters[column][lane][row];
        if (!signal || signal == p->signal) continue;
        lane++;
        row = first - 1;
    }
    for (int row = first; row <= last; row++) p->gutters[column][lane][row] = p->signal;
    return column * COLUMN_PITCH + BOX_WIDTH / 2 + MARGIN + lane * LANE_PITCH;
}

static int take_overhead(picture *p, int first_gutter, int last_gutter) {
    int lane = 0;
    while (lane + 1 < LANES && p->overhead_free[lane] > first_gutter) lane++;
    p->overhead_free[lane] = last_gutter + 1;
    return BOX_HEIGHT / 2 + MARGIN + lane * LANE_PITCH;
}

/* The corners of an edge, from box to box; returns how many. */
static int route_edge(picture *p, cell from, cell to, bool straight, point path[6]) {
    point a = centre(from), b = centre(to);
    int count = 0;
    if (straight && from.column == to.column) {
        path[0] = (point){a.x, a.y - BOX_HEIGHT / 2};
        path[1] = (point){b.x, b.y + BOX_HEIGHT / 2};
        return 2;
    }
    a = (point){a.x + BOX_WIDTH / 2, a.y - PORT_OFFSET};
    b = (point){b.x + (from.column == to.column ? 1 : -1) * BOX_WIDTH / 2,
                b.y + (from.column == to.column ? PORT_OFFSET : 0)};
    bool far = to.column > from.column + 1;
    int x = take_gutter(p, from.column, from.row, far ? -1 : to.row);
    path[count++] = a;
    path[count++] = (point){x, a.y};
    if (far) {
        int y = take_overhead(p, from.column, to.column - 1);
        path[count++] = (point){x, y};
        x = take_gutter(p, to.column - 1, -1, to.row);
        path[count++] = (point){x, y};
    }
    path[count++] = (point){x, b.y};
    path[count++] = b;
    return count;
}

static void write_edge(picture *p, int from, int to, const char *colour) {
    point path[6];
    p->signal = from + 2;
    int count = route_edge(p, p->cells[from], p->cells[to], from + 1 == to, path);
    point tip = path[count - 1], *end = &path[count - 1], before = path[count - 2];
    end->x -= ARROW * ((tip.x > before.x) - (tip.x < before.x));
    end->y -= ARROW * ((tip.y > before.y) - (tip.y < before.y));
    fprintf(p->stream, "  %d -> %d [color=\"%s\", pos=\"e,%d,%d %d,%d", from, to, colour, tip.x, tip.y, path[0].x,
            path[0].y);
    for (int i = 1; i < count; i++) /* each straight piece as a cubic curve */
        fprintf(p->stream, " %d,%d %d,%d %d,%d", path[i - 1].x, path[i - 1].y, path[i].x, path[i].y, path[i].x,
                path[i].y);
    fputs("\"];\n", p->stream);
}

static void write_edges(picture *p, const dc_layer *layer) {
    bool route = layer->type == DC_LAYER_ROUTE;
    if (!route && layer->type != DC_LAYER_IMPLICIT) write_edge(p, layer->index - 1, layer->index, "#444444");
    for (int i = 0; i < layer->source_count; i++)
        write_edge(p, layer->sources[i], layer->index, route ? "#d97a00" : "#2a8c2a");
}

void cli_write_graph(const dc_network *network, FILE *stream) {
    int size = dc_network_size(network);
    cell *cells = cli_need(calloc((size_t)size + 1, sizeof *cells));
    picture p = {.stream = stream, .cells = cells + 1};
    p.gutters = cli_need(calloc((size_t)place_layers(network, p.cells), sizeof *p.gutters));
    fprintf(stream,
            "digraph network {\n  layout=nop2; splines=true; bgcolor=white; pad=0.2;\n"
            "  node [shape=box, style=\"filled,rounded\", color=\"#777777\", fixedsize=true, width=%.3f, height=%.3f,\n"
            "        fontname=Helvetica, fontsize=11];\n  edge [arrowsize=0.6, penwidth=1.3];\n",
            BOX_WIDTH / 72.0, BOX_HEIGHT / 72.0);
    for (int i = -1; i < size; i++) write_box(&p, dc_network_layer(network, i));
    for (int i = 0; i < size; i++) write_edges(&p, dc_network_layer(network, i));
    fputs("}\n", stream);
    free(p.gutters);
    free(cells);
}
