/* Which labels the detection losses can use. */
#include "layers/head.h"

#include <string.h>

/* Beyond these, a side's logarithm or a box's area would not be finite for every anchor. */
static const float SHORTEST_SIDE = 1e-9F, LONGEST_SIDE = 1e3F;

static bool is_side(float length) { return length >= SHORTEST_SIDE && length <= LONGEST_SIDE; }

/* A NaN fails each comparison. */
static bool is_usable(dc_truth truth, int classes) {
    return truth.box.x > 0 && truth.box.x < 1 && truth.box.y >= 0 && truth.box.y < 1 && is_side(truth.box.w) &&
           is_side(truth.box.h) && truth.class_id >= 0 && truth.class_id < (float)classes;
}

int dc_usable_truths(const dc_labels *labels, dc_truth *truths) {
    const int record_floats = sizeof(dc_truth) / sizeof(float);
    int skipped = 0;
    for (size_t image = 0; image < (size_t)labels->images && labels->max_truths > 0; image++) {
        const float *record = labels->values + image * (size_t)labels->floats_per_image;
        dc_truth *usable = truths + image * (size_t)labels->max_truths;
        int count = 0;
        for (int i = 0; i < labels->max_truths && i < labels->floats_per_image / record_floats; i++) {
            dc_truth truth;
            memcpy(&truth, record + (ptrdiff_t)i * record_floats, sizeof truth);
            if (truth.box.x == 0) break;
            if (!(fabsf(truth.track_id) < 0x1p31F)) truth.track_id = 0; /* it has to fit an int */
            if (is_usable(truth, labels->classes))
                usable[count++] = truth;
            else
                skipped++;
        }
        if (count < labels->max_truths) usable[count] = (dc_truth){0};
    }
    return skipped;
}
