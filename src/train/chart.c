/* The chart of a run: its loss on a logarithmic scale, above its score. */
#include "train/history.h"

#include "base/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define LOSS_COLOUR "#2563eb"
#define SCORE_COLOUR "#059669"

enum { WIDTH = 800, LEFT = 64, RIGHT = WIDTH - 28, LOSS_TOP = 76, LOSS_HEIGHT = 230, GAP = 58, SCORE_HEIGHT = 160 };

typedef struct panel {
    FILE *stream;
    int top, height, last_iteration;
    double low, high; /* at its bottom and top edges */
} panel;

static double x_of(const panel *area, double iteration) {
    return LEFT + (RIGHT - LEFT) * iteration / area->last_iteration;
}

static double y_of(const panel *area, double value) {
    double share = (fmin(fmax(value, area->low), area->high) - area->low) / (area->high - area->low);
    return area->top + area->height * (1 - share);
}

static void write_text(FILE *stream, const char *text) {
    char *printable = dc_printable(text, strlen(text));
    for (const char *at = printable; at && *at; at++) {
        if (strchr("<>&", *at))
            fprintf(stream, "&#%d;", *at);
        else
            fputc(*at, stream);
    }
    free(printable);
}

static void write_level(const panel *area, double value, double label, const char *unit) {
    double y = y_of(area, value);
    fprintf(area->stream, "<path d='M%d %.1fH%d' stroke='#e5e7eb'/>", LEFT, y, RIGHT);
    fprintf(area->stream, "<text x='%d' y='%.1f' text-anchor='end'>%g%s</text>\n", LEFT - 8, y + 4, label, unit);
}

/* At 1, 2 or 5 times a power of ten apart. */
static void write_iterations(const panel *area) {
    double step = pow(10, floor(log10(fmax(area->last_iteration / 8., 1))));
    step *= area->last_iteration > 40 * step ? 10 : area->last_iteration > 16 * step ? 5 : 2;
    for (int64_t i = 0; i <= area->last_iteration; i += (int64_t)step) {
        double x = x_of(area, (double)i);
        fprintf(area->stream, "<path d='M%.1f %dv%d' stroke='#f3f4f6'/>", x, area->top, area->height);
        fprintf(area->stream, "<text x='%.1f' y='%d' text-anchor='middle'>%lld</text>\n", x,
                area->top + area->height + 16, (long long)i);
    }
}

static double log_loss(float loss) { return log10(fmax(loss, 1e-6)); }

static void write_loss(panel *area, const dc_history *history) {
    area->low = INFINITY;
    area->high = -INFINITY;
    for (uint32_t i = 0; i < history->count; i++) {
        area->low = fmin(area->low, log_loss(history->records[i].average_loss) - 0.2);
        area->high = fmax(area->high, log_loss(history->records[i].average_loss) + 0.2);
    }
    write_iterations(area);
    static const double multiples[] = {1, 2, 5};
    for (int power = (int)floor(area->low); power <= area->high; power++) {
        for (int i = 0; i < (area->high - area->low > 4 ? 1 : 3); i++) {
            double level = multiples[i] * pow(10, power);
            if (log10(level) >= area->low && log10(level) <= area->high) write_level(area, log10(level), level, "");
        }
    }
    for (int averaged = 0; averaged < 2; averaged++) {
        fprintf(area->stream, "<polyline fill='none' stroke='" LOSS_COLOUR "' stroke-linejoin='round' %s points='",
                averaged ? "stroke-width='2'" : "stroke-opacity='.25'");
        for (const dc_record *each = history->records; each < history->records + history->count; each++)
            fprintf(area->stream, "%.1f,%.1f ", x_of(area, each->iteration),
                    y_of(area, log_loss(averaged ? each->average_loss : each->loss)));
        fputs("'/>\n", area->stream);
    }
    fprintf(area->stream,
            "<text x='%d' y='%d' fill='" LOSS_COLOUR "' font-weight='bold'>Loss: %.4g on average</text>\n", LEFT,
            area->top - 8, history->records[history->count - 1].average_loss);
}

static void write_scores(const panel *area, const dc_history *history, const char *name) {
    const dc_record *best = dc_history_best(history), *end = history->records + history->count;
    write_iterations(area);
    for (int percent = 0; percent <= 100; percent += 25) write_level(area, percent / 100., percent, "%");
    fputs("<polyline fill='none' stroke='" SCORE_COLOUR "' stroke-width='2' points='", area->stream);
    for (const dc_record *each = history->records; each < end; each++)
        if (!isnan(each->score))
            fprintf(area->stream, "%.1f,%.1f ", x_of(area, each->iteration), y_of(area, each->score));
    fputs("'/>\n", area->stream);
    for (const dc_record *each = history->records; each < end; each++)
        if (!isnan(each->score))
            fprintf(area->stream,
                    "<circle cx='%.1f' cy='%.1f' r='%d' fill='%s' stroke='" SCORE_COLOUR "' stroke-width='2'>"
                    "<title>%.1f%% at %d</title></circle>\n",
                    x_of(area, each->iteration), y_of(area, each->score), each == best ? 5 : 3,
                    each == best ? SCORE_COLOUR : "white", 100 * each->score, each->iteration);
    fprintf(area->stream,
            "<text x='%d' y='%d' fill='" SCORE_COLOUR "' font-weight='bold'>%s: best %.1f%% at iteration %d</text>\n",
            LEFT, area->top - 10, name, 100 * best->score, best->iteration);
}

void dc_history_write_chart(const dc_history *history, const dc_history_titles *titles, FILE *stream) {
    bool scored = dc_history_best(history);
    int height = LOSS_TOP + LOSS_HEIGHT + (scored ? GAP + SCORE_HEIGHT : 0) + 32;
    fprintf(stream,
            "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' font-family='sans-serif' font-size='12' "
            "fill='#4b5563'>\n<rect width='100%%' height='100%%' fill='white'/>\n"
            "<text x='%d' y='34' font-size='18' font-weight='bold' fill='#111827'>",
            WIDTH, height, LEFT);
    write_text(stream, titles->run);
    fputs("</text>\n", stream);
    if (history->count > 0) {
        const dc_record *last = &history->records[history->count - 1];
        fprintf(stream, "<text x='%d' y='34' text-anchor='end'>%d of %d iterations, in %.1f minutes</text>\n", RIGHT,
                last->iteration, titles->last_iteration, last->seconds / 60);
        panel loss = {
            .stream = stream, .top = LOSS_TOP, .height = LOSS_HEIGHT, .last_iteration = titles->last_iteration};
        write_loss(&loss, history);
    }
    panel scores = {.stream = stream,
                    .top = LOSS_TOP + LOSS_HEIGHT + GAP,
                    .height = SCORE_HEIGHT,
                    .last_iteration = titles->last_iteration,
                    .high = 1};
    if (scored) write_scores(&scores, history, titles->score);
    fputs("</svg>\n", stream);
}
