#include "cuda/layers.h"

#include "cuda/kernels/common.cuh"

#include <cstdint>

constexpr int THREADS = 256;

DC_INLINE size_t thread_number() { return (size_t)blockIdx.x * THREADS + threadIdx.x; }
static unsigned blocks_for(size_t threads) { return std::max<size_t>(ceil_div<size_t>(threads, THREADS), 1); }

/* Width neighbouring floats in one access. */
template <int Width> struct alignas(4 * Width) floats { float at[Width]; };

/* Calls body(floats<4>()) if the counts and the addresses, or-ed together, allow that; else body(floats<1>()). */
template <class Body> static cudaError_t with_widest(int counts, uintptr_t addresses, Body body) {
    counts % 4 || addresses % 16 ? body(floats<1>()) : body(floats<4>());
    return cudaGetLastError();
}

template <class V> constexpr int width_of = sizeof(V) / sizeof(float);

template <class V> DC_INLINE void write(V value, V *target, dc_write mode) {
    if (mode == DC_ACCUMULATE) {
        V before = *target;
        for (int k = 0; k < width_of<V>; k++) value.at[k] += before.at[k];
    }
    *target = value;
}

template <class V> static __global__ void copy_rows(dc_cuda_rows r, const float *from, float *to, dc_write mode) {
    size_t i = thread_number() * width_of<V>, row = i / r.length, column = i % r.length;
    if (row < r.count)
        write(*(const V *)(from + row * r.from_step + column), (V *)(to + row * r.to_step + column), mode);
}

cudaError_t dc_cuda_copy_rows(cudaStream_t stream, dc_cuda_rows r, const float *from, float *to, dc_write mode) {
    if (r.length == 0) return cudaSuccess;
    return with_widest(r.length | r.from_step | r.to_step, (uintptr_t)from | (uintptr_t)to, [&](auto v) {
        using V = decltype(v);
        copy_rows<V><<<blocks_for((size_t)r.count * r.length / width_of<V>), THREADS, 0, stream>>>(r, from, to, mode);
    });
}

template <class V>
static __global__ void fan_out(int count, const V *from, V *first, dc_write first_mode, V *second,
                               dc_write second_mode) {
    size_t i = thread_number();
    if (i >= count) return;
    V value = from[i];
    if (first) write(value, first + i, first_mode);
    if (second) write(value, second + i, second_mode);
}

cudaError_t dc_cuda_fan_out(cudaStream_t stream, int count, const float *from, float *first, dc_write first_mode,
                            float *second, dc_write second_mode) {
    return with_widest(count, (uintptr_t)from | (uintptr_t)first | (uintptr_t)second, [&](auto v) {
        using V = decltype(v);
        fan_out<<<blocks_for(count / width_of<V>), THREADS, 0, stream>>>(
            count / width_of<V>, (const V *)from, (V *)first, first_mode, (V *)second, second_mode);
    });
}

/* The kernels below give each plane a block; small planes get a single warp. */
template <class Body> static cudaError_t with_plane_block(int pixels, uintptr_t addresses, Body body) {
    return with_widest(pixels, addresses, [&](auto v) {
        pixels > 2048 ? body(v, std::integral_constant<int, 512>()) : body(v, std::integral_constant<int, WARP>());
    });
}

template <class V, int Threads, class Body> DC_INLINE void each_in_plane(int pixels, Body body) {
    int count = pixels / width_of<V>;
#pragma unroll 4
    for (int i = threadIdx.x; i < count; i += Threads) body((size_t)blockIdx.x * count + i);
}

template <class V, int Threads> static __global__ void average(int pixels, const V *__restrict__ x, float *y) {
    float own[1] = {};
    each_in_plane<V, Threads>(pixels, [&](size_t i) {
        V value = x[i];
        for (int k = 0; k < width_of<V>; k++) own[0] += value.at[k];
    });
    float sum = sum_block<Threads>(own);
    if (threadIdx.x == 0) y[blockIdx.x] = sum / pixels;
}

template <class V, int Threads> static __global__ void average_backward(int pixels, const float *dy, V *dx) {
    float share = dy[blockIdx.x] / pixels;
    each_in_plane<V, Threads>(pixels, [&](size_t i) {
        V value = dx[i];
        for (int k = 0; k < width_of<V>; k++) value.at[k] += share;
        dx[i] = value;
    });
}

template <class V, int Threads>
static __global__ void scale_backward(int pixels, const V *__restrict__ x, const float *scales,
                                      const V *__restrict__ dy, V *__restrict__ dx, float *d_scales) {
    float own[1] = {}, scale = scales[blockIdx.x];
    each_in_plane<V, Threads>(pixels, [&](size_t i) {
        V input = x[i], delta = dy[i], sum = dx[i];
        for (int k = 0; k < width_of<V>; k++) own[0] += delta.at[k] * input.at[k], sum.at[k] += delta.at[k] * scale;
        dx[i] = sum;
    });
    float sum = sum_block<Threads>(own);
    if (threadIdx.x == 0) d_scales[blockIdx.x] += sum;
}

cudaError_t dc_cuda_average(cudaStream_t stream, int planes, int pixels, const float *x, float *y) {
    return with_plane_block(pixels, (uintptr_t)x, [&](auto v, auto threads) {
        using V = decltype(v);
        average<V, decltype(threads)::value><<<planes, threads.value, 0, stream>>>(pixels, (const V *)x, y);
    });
}

cudaError_t dc_cuda_average_backward(cudaStream_t stream, int planes, int pixels, const float *dy, float *dx) {
    return with_plane_block(pixels, (uintptr_t)dx, [&](auto v, auto threads) {
        using V = decltype(v);
        average_backward<V, decltype(threads)::value><<<planes, threads.value, 0, stream>>>(pixels, dy, (V *)dx);
    });
}

cudaError_t dc_cuda_scale_backward(cudaStream_t stream, int planes, int pixels, const float *x, const float *scales,
                                   const float *dy, float *dx, float *d_scales) {
    return with_plane_block(pixels, (uintptr_t)x | (uintptr_t)dy | (uintptr_t)dx, [&](auto v, auto threads) {
        using V = decltype(v);
        scale_backward<V, decltype(threads)::value>
            <<<planes, threads.value, 0, stream>>>(pixels, (const V *)x, scales, (const V *)dy, (V *)dx, d_scales);
    });
}

static __global__ void scatter_add(int count, const int *sources, const float *dy, float *dx) {
    size_t i = thread_number();
    if (i < count && sources[i] >= 0) atomicAdd(&dx[sources[i]], dy[i]);
}

cudaError_t dc_cuda_scatter_add(cudaStream_t stream, int count, const int *sources, const float *dy, float *dx) {
    scatter_add<<<blocks_for(count), THREADS, 0, stream>>>(count, sources, dy, dx);
    return cudaGetLastError();
}

DC_INLINE void descend(const dc_sgd &sgd, float decay, float &value, float &update) {
    update -= decay * sgd.batch * value;
    value += sgd.rate / sgd.batch * update;
    update *= sgd.momentum;
}

template <class V> static __global__ void update(dc_sgd sgd, dc_cuda_parameters p) {
    size_t i = thread_number();
    if (i * width_of<V> < p.weight_count) {
        V weights = ((V *)p.weights)[i], updates = ((V *)p.updates.weights)[i];
        for (int k = 0; k < width_of<V>; k++) {
            float &weight = weights.at[k];
            if (!isfinite(updates.at[k])) updates.at[k] = 0;
            if (!isfinite(weight)) weight = 1.F / (i * width_of<V> + k + 1);
            descend(sgd, sgd.decay, weight, updates.at[k]);
            if (p.clip != 0) weight = fminf(p.clip, fmaxf(-p.clip, weight));
        }
        ((V *)p.weights)[i] = weights, ((V *)p.updates.weights)[i] = updates;
    }
    if (i >= p.filters) return;
    descend(sgd, 0, p.biases[i], p.updates.biases[i]);
    if (p.scales) descend(sgd, 0, p.scales[i], p.updates.scales[i]);
}

cudaError_t dc_cuda_update(cudaStream_t stream, dc_sgd sgd, dc_cuda_parameters p) {
    return with_widest(p.weight_count, (uintptr_t)p.weights | (uintptr_t)p.updates.weights, [&](auto v) {
        using V = decltype(v);
        update<V><<<blocks_for(std::max(p.weight_count / width_of<V>, p.filters)), THREADS, 0, stream>>>(sgd, p);
    });
}

/* Every file of kernels is compiled for the same cards, so one kernel answers for all. */
cudaError_t dc_cuda_find_kernels(void) {
    cudaFuncAttributes attributes;
    cudaError_t error = cudaFuncGetAttributes(&attributes, update<floats<1>>);
    if (error != cudaSuccess) cudaGetLastError();
    return error;
}
