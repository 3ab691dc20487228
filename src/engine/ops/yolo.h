/* A [yolo] layer in the terms of its loss, for a caller that runs that loss elsewhere. */
#ifndef DC_ENGINE_OPS_YOLO_H
#define DC_ENGINE_OPS_YOLO_H

#include "engine/description.h"
#include "layers/head.h"

dc_yolo dc_yolo_from(const dc_description *layer, dc_shape network_input, int batch);

#endif
