/* Small networks whose results in stock Darknet are in stock_results.txt. After changing one, write that file again
 * with `record_stock FILE`, which is built where DARKNET_ROOT names AlexeyAB's Darknet. */
#ifndef DC_TESTS_OPS_STOCK_CASES_H
#define DC_TESTS_OPS_STOCK_CASES_H

#include <stdbool.h>
#include <stddef.h>

enum { STOCK_BATCH = 2, STOCK_BOXES = 6, STOCK_MOST_FLOATS = 1024 };

/* With NO_TRUTH a case is only inference. */
typedef enum stock_truth { NO_TRUTH, BOXES, ONE_HOT, SMOOTHED, TARGETS, MASKED_TARGETS } stock_truth;

typedef struct stock_case {
    const char *name;
    int channels, height, width;
    stock_truth truth;
    const char *layers;
    int seen;
    bool unit_inputs; /* between 0 and 1 */
} stock_case;

extern const stock_case stock_cases[];
extern const int stock_case_count;

typedef struct stock_data {
    char cfg[1024];
    float input[STOCK_MOST_FLOATS], truth[STOCK_MOST_FLOATS];
    int input_floats, truth_floats; /* for each image */
} stock_data;

void stock_data_for(const stock_case *c, stock_data *data);

#endif
