#include "plugin/plans.h"

#include "base/parallel.h"
#include "plugin/plugin.h"

#include <pthread.h>
#include <stdint.h>
#include <string.h>

/* yolov4 with random=1 needs about 400 plans. */
enum { SETS = 128, WAYS = 8 };

typedef struct plan_key {
    dc_conv_shape shape;
    int threads;
} plan_key;

typedef struct dc_plan_slot {
    plan_key key;
    dc_plan *plan;
    uint64_t last_use;
    atomic_int borrowers;
} slot;

static slot slots[SETS][WAYS];
static uint64_t uses;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static slot *set_of(const plan_key *key) {
    uint32_t words[sizeof *key / sizeof(uint32_t)], hash = 0;
    memcpy(words, key, sizeof words);
    for (size_t i = 0; i < sizeof words / sizeof *words; i++) hash = (hash + words[i]) * 2654435761U;
    return slots[(uint64_t)hash * SETS >> 32];
}

/* The slot that holds the key, or else the idle one that was used longest ago, emptied; null if all are on loan. */
static slot *claim(const plan_key *key) {
    slot *set = set_of(key), *oldest = NULL;
    for (slot *s = set; s < set + WAYS; s++) {
        if (s->plan && !memcmp(&s->key, key, sizeof *key)) return s;
        if (!s->borrowers && (!oldest || s->last_use < oldest->last_use)) oldest = s;
    }
    if (oldest) {
        if (oldest->plan) dc_plan_destroy(oldest->plan);
        oldest->plan = NULL;
        oldest->key = *key;
    }
    return oldest;
}

dc_plan_loan dc_plan_borrow(const dc_conv_shape *shape, int layer_index) {
    plan_key key = {*shape, dc_default_threads()};
    pthread_mutex_lock(&lock);
    dc_plan_loan loan = {.slot = claim(&key)};
    if (loan.slot) loan.plan = loan.slot->plan;
    dc_status status = loan.plan ? DC_OK : dc_plan_create(shape, NULL, &loan.plan);
    if (status == DC_OK && loan.slot) {
        loan.slot->plan = loan.plan;
        loan.slot->last_use = ++uses;
        loan.slot->borrowers++;
    }
    pthread_mutex_unlock(&lock);
    dc_require(status, layer_index);
    return loan;
}

void dc_plan_return(dc_plan_loan loan) {
    if (loan.slot)
        loan.slot->borrowers--;
    else
        dc_plan_destroy(loan.plan);
}
