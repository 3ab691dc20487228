darkconv_component(dc_layers
    SOURCES elementwise.c head.c kernels.c local.c matrix.c normalization.c pool.c product.c resample.c split.c sum.c yolo_loss.c
    KERNELS head_kernels.c image_kernels.c span_kernels.c)
