/* Plans by shape. Darknet resizes, copies and frees layers without telling us, so no plan belongs to a layer. */
#ifndef DC_PLUGIN_PLANS_H
#define DC_PLUGIN_PLANS_H

#include <darkconv/conv.h>

/* A plan on loan from the cache, which will not evict it until it is returned. */
typedef struct dc_plan_loan {
    dc_plan *plan;
    struct dc_plan_slot *slot; /* null if the cache had no room */
} dc_plan_loan;

/* Thread-safe. Fatal, naming the layer, if no plan can be made. */
dc_plan_loan dc_plan_borrow(const dc_conv_shape *shape, int layer_index);
void dc_plan_return(dc_plan_loan loan);

#endif
