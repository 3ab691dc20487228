#include "layers/kernels.h"

#include "layers/pixel_blocks.h"
#include "layers/pixel_pool.h"
#include "simd/isa.h"

DC_ISA_TABLE(dc_span_kernels, dc_span_table);
DC_ISA_TABLE(dc_image_kernels, dc_image_table);
DC_ISA_TABLE(dc_head_kernels, dc_head_table);
DC_ISA_TABLE(dc_pixel_kernels, dc_pixel_table);
DC_ISA_TABLE(dc_pixel_pool_kernels, dc_pixel_pool_table);

const dc_span_kernels *dc_spans(void) { return dc_span_table[dc_isa_default()]; }
const dc_image_kernels *dc_images(void) { return dc_image_table[dc_isa_default()]; }
const dc_head_kernels *dc_heads(void) { return dc_head_table[dc_isa_default()]; }
const dc_pixel_kernels *dc_pixel_loops(void) { return dc_pixel_table[dc_isa_default()]; }
const dc_pixel_pool_kernels *dc_pixel_pools(void) { return dc_pixel_pool_table[dc_isa_default()]; }
