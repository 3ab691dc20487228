darkconv_component(dc_layers
    SOURCES class_losses.c elementwise.c head.c kernels.c local.c matrix.c normalization.c pixel_blocks.c pixel_pool.c pool.c
            product.c region_loss.c resample.c split.c sum.c truths.c yolo_loss.c
    KERNELS head_kernels.c image_kernels.c pixel_kernels.c pixel_pool_kernels.c span_kernels.c)
