darkconv_component(dc_ops
    SOURCES blur.c channel_norm.c class_losses.c connected.c convolution.c crop.c dropout.c excitation.c heads.c implicit.c
            local.c normalization.c ops.c pools.c product.c reorg.c sum.c upsample.c)
