/* The warp-wide TF32 product sums[16x8] += a[16x8] * b[8x8], on compute capability 8 and later.
 *
 * With row = lane / 4 and column = lane % 4, a lane holds
 *   a:    (row, column), (row + 8, column), (row, column + 4), (row + 8, column + 4)
 *   b:    (column, row), (column + 4, row)
 *   sums: (row, 2 column), (row, 2 column + 1), (row + 8, 2 column), (row + 8, 2 column + 1)
 * Which pixel or channel an index stands for is ours to choose, so operands come straight from wide loads. */
#ifndef DC_CUDA_KERNELS_TENSOR_CORE_CUH
#define DC_CUDA_KERNELS_TENSOR_CORE_CUH

#include "cuda/kernels/common.cuh"

DC_INLINE int lane_row() { return threadIdx.x % WARP / 4; }
DC_INLINE int lane_column() { return threadIdx.x % 4; }

/* Rounds to nearest; tensor cores would drop the low 13 bits. */
DC_INLINE unsigned tf32(float value) {
    unsigned bits = 0;
#if __CUDA_ARCH__ >= 800
    asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(value));
#endif
    return bits;
}

DC_INLINE void multiply_add(float (&sums)[4], const unsigned (&a)[4], uint2 b) {
#if __CUDA_ARCH__ >= 800
    asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b.x), "r"(b.y));
#else
    __trap();
#endif
}

#endif
