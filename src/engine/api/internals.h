/* For the commands that run an engine's layers one at a time. */
#ifndef DC_ENGINE_API_INTERNALS_H
#define DC_ENGINE_API_INTERNALS_H

#include "engine/graph.h"

#include <darkconv/engine.h>

/* What the engine last planned for. */
const dc_graph *dc_engine_graph(const dc_engine *engine);

#endif
