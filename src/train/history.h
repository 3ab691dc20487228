/* How a run has gone, as a CSV file and a chart. */
#ifndef DC_TRAIN_HISTORY_H
#define DC_TRAIN_HISTORY_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* State files hold these as they are. */
typedef struct dc_record {
    int32_t iteration;
    float seconds; /* of training so far, over all sittings */
    float rate, loss;
    float average_loss; /* Darknet's, in which the last loss has a tenth of the weight */
    float score;        /* NaN unless it was scored at this iteration */
} dc_record;

typedef struct dc_history {
    dc_record *records; /* to free() */
    uint32_t count;
} dc_history;

/* False when out of memory. */
bool dc_history_add(dc_history *history, dc_record record);

/* The latest of the highest scores; null if there is no score yet. */
const dc_record *dc_history_best(const dc_history *history);

typedef struct dc_history_titles {
    const char *run, *score; /* such as "yolov4-tiny" and "mAP" */
    int last_iteration;
} dc_history_titles;

void dc_history_write_csv(const dc_history *history, const dc_history_titles *titles, FILE *stream);
/* As SVG. */
void dc_history_write_chart(const dc_history *history, const dc_history_titles *titles, FILE *stream);

#endif
