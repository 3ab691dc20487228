/* The [yolo] layer on a CUDA device, with the arithmetic of layers/yolo_formulas.h. */
#ifndef DC_CUDA_YOLO_H
#define DC_CUDA_YOLO_H

#include "cuda/context.h"
#include "layers/yolo_formulas.h"

DC_BEGIN_DECLS

/* Enqueues the head's activations, from x to `output`. */
cudaError_t dc_cuda_yolo_activate(cudaStream_t stream, const dc_yolo *yolo, float scale_x_y, const float *x,
                                  float *output);

/* Overwrites delta, and waits for the totals. `yolo` and `totals` are in host memory, the rest on the device.
 * Every truth must lie inside the image and name one of the classes. */
dc_status dc_cuda_yolo_loss(dc_cuda *cuda, const dc_yolo *yolo, const float *output, const dc_truth *truths,
                            float *delta, dc_yolo_totals *totals);

DC_END_DECLS

#endif
