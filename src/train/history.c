#include "train/history.h"

#include <math.h>
#include <stdlib.h>

bool dc_history_add(dc_history *history, dc_record record) {
    dc_record *records = reallocarray(history->records, (size_t)history->count + 1, sizeof *records);
    if (!records) return false;
    history->records = records;
    records[history->count++] = record;
    return true;
}

const dc_record *dc_history_best(const dc_history *history) {
    const dc_record *best = NULL;
    for (uint32_t i = 0; i < history->count; i++)
        if (history->records[i].score >= (best ? best->score : 0)) best = &history->records[i];
    return best;
}

void dc_history_write_csv(const dc_history *history, const dc_history_titles *titles, FILE *stream) {
    fprintf(stream, "iteration,seconds,rate,loss,average_loss,%s\n", titles->score);
    for (uint32_t i = 0; i < history->count; i++) {
        const dc_record *record = &history->records[i];
        fprintf(stream, "%d,%.2f,%g,%g,%g,", record->iteration, record->seconds, record->rate, record->loss,
                record->average_loss);
        if (!isnan(record->score)) fprintf(stream, "%.4f", record->score);
        fputc('\n', stream);
    }
}
