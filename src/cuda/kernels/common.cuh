/* What every kernel file shares: loads and stores in either precision, launch sizes and sums over a block. */
#ifndef DC_CUDA_KERNELS_COMMON_CUH
#define DC_CUDA_KERNELS_COMMON_CUH

#include "simd/activation_formulas.h"

#include <algorithm>
#include <cuda_bf16.h>
#include <type_traits>

using bf16 = __nv_bfloat16;

constexpr int WARP = 32;
constexpr unsigned ALL_LANES = 0xffffffff;

template <class T> __host__ __device__ constexpr T ceil_div(T a, T b) { return (a + b - 1) / b; }

/* Four neighbours in one access; the address is aligned to all four. */
DC_INLINE void load4(const float *p, float (&v)[4]) {
    float4 raw = *reinterpret_cast<const float4 *>(p);
    v[0] = raw.x, v[1] = raw.y, v[2] = raw.z, v[3] = raw.w;
}

DC_INLINE void load4(const bf16 *p, float (&v)[4]) {
    uint2 raw = *reinterpret_cast<const uint2 *>(p);
    v[0] = __uint_as_float(raw.x << 16), v[1] = __uint_as_float(raw.x & 0xffff0000);
    v[2] = __uint_as_float(raw.y << 16), v[3] = __uint_as_float(raw.y & 0xffff0000);
}

DC_INLINE void store4(float *p, const float (&v)[4]) {
    *reinterpret_cast<float4 *>(p) = make_float4(v[0], v[1], v[2], v[3]);
}

DC_INLINE void store4(bf16 *p, const float (&v)[4]) {
    __nv_bfloat162 low = __floats2bfloat162_rn(v[0], v[1]), high = __floats2bfloat162_rn(v[2], v[3]);
    *reinterpret_cast<uint2 *>(p) = make_uint2(reinterpret_cast<unsigned &>(low), reinterpret_cast<unsigned &>(high));
}

/* Zeros, and no access, unless `inside`. */
template <class T> DC_INLINE void load4_if(bool inside, const T *p, float (&v)[4]) {
    v[0] = v[1] = v[2] = v[3] = 0;
    if (inside) load4(p, v);
}

/* Each calls `body` with a value whose type carries the choice into a template argument. */
template <class Body> void with_flag(bool flag, Body body) { flag ? body(std::true_type()) : body(std::false_type()); }
template <class Body> void with_precision(bool half, Body body) { half ? body(bf16()) : body(float()); }

/* How many blocks of a kernel the device runs at once. Kernels that total something launch no more, and loop. */
template <class Kernel> int resident_blocks(Kernel kernel, int multiprocessors, int threads, size_t shared_bytes = 0) {
    int each = 0;
    cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, kernel, threads, shared_bytes);
    return std::max(each, 1) * multiprocessors;
}

/* Every lane gets the sum over the lanes that differ from it only in the bits of `bits`. */
DC_INLINE float sum_lanes(float value, unsigned bits = WARP - 1) {
    DC_UNROLL
    for (int bit = 1; bit < WARP; bit *= 2)
        if (bits & bit) value += __shfl_xor_sync(ALL_LANES, value, bit);
    return value;
}

/* Thread i < Count gets the block's sum of values[i]. */
template <int Threads, int Count> DC_INLINE float sum_block(const float (&values)[Count]) {
    __shared__ float partial[Threads / WARP][Count];
    DC_UNROLL
    for (int i = 0; i < Count; i++) {
        float sum = sum_lanes(values[i]);
        if (threadIdx.x % WARP == 0) partial[threadIdx.x / WARP][i] = sum;
    }
    __syncthreads();
    float total = 0;
    for (int warp = 0; threadIdx.x < Count && warp < Threads / WARP; warp++) total += partial[warp][threadIdx.x];
    return total;
}

static __device__ __noinline__ dc_activated rare_activation_at(dc_activation activation, float z) {
    return dc_activation_at(activation, z);
}

/* Calls body(f), where f(z) is the activation and its slope. Only the usual ones are inlined, which keeps kernels
 * small. */
template <class Body> DC_INLINE void with_activation(dc_activation activation, Body body) {
    switch (activation) {
    case DC_LINEAR: return body([](float z) { return dc_activation_at(DC_LINEAR, z); });
    case DC_LEAKY: return body([](float z) { return dc_activation_at(DC_LEAKY, z); });
    case DC_MISH: return body([](float z) { return dc_activation_at(DC_MISH, z); });
    case DC_SWISH: return body([](float z) { return dc_activation_at(DC_SWISH, z); });
    default: return body([=](float z) { return rare_activation_at(activation, z); });
    }
}

#endif
