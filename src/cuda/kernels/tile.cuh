/* How element-wise kernels walk a tensor. A thread holds 4 channels of 4 pixels, which is 4 wide accesses in either
 * layout: so a change of layout happens in registers, and costs nothing beyond the work that it is fused with. */
#ifndef DC_CUDA_KERNELS_TILE_CUH
#define DC_CUDA_KERNELS_TILE_CUH

#include "cuda/kernels.h"
#include "cuda/kernels/common.cuh"

constexpr int TILE_THREADS = 256, MOST_TILE_CHANNELS = 32;

using tile = float[4][4]; /* [channel][pixel] */

/* A block covers a band of `quads` x 4 channels, and TILE_THREADS / quads runs of 4 pixels at a time. */
struct walk {
    int channels, pitch, pixels;
    unsigned runs_per_image, runs;
    int quad_bits, bands;
    bool backwards; /* Starting where the last kernel ended finds its tail in the cache. */

    walk(const dc_cuda_tensor &t, bool from_end)
        : channels(t.channels), pitch(t.format.packed ? t.pitch : t.channels), pixels(t.pixels),
          runs_per_image(ceil_div(t.pixels, 4)), runs(runs_per_image * t.batch), quad_bits(0), backwards(from_end) {
        /* Packed tensors want neighbouring lanes on neighbouring channels, planar ones on neighbouring pixels. */
        int most_bits = !t.format.packed ? 0 : pixels % 4 ? 2 : 3;
        while (quad_bits < most_bits && 4 << quad_bits < pitch) quad_bits++;
        bands = ceil_div(pitch, 4 << quad_bits);
    }

    __host__ __device__ unsigned runs_per_block() const { return TILE_THREADS >> quad_bits; }
    unsigned blocks() const { return ceil_div(runs, runs_per_block()) * bands; }
    unsigned blocks(int resident) const { return std::min<unsigned>(blocks(), std::max(resident / bands, 1) * bands); }

    /* Lanes go: one bit of run, the quad, the rest of the run. Any 8 of them then fill whole sectors of both layouts.
     */
    __device__ int quad() const { return threadIdx.x >> 1 & ((1 << quad_bits) - 1); }
    __device__ int band_channel() const { return blockIdx.x % bands * (4 << quad_bits); }
    __device__ int channel() const { return band_channel() + 4 * quad(); }
    __device__ unsigned blocks_per_band() const { return gridDim.x / bands; }
    __device__ unsigned first_run() const {
        return blockIdx.x / bands * runs_per_block() + (threadIdx.x >> (quad_bits + 1) << 1 | threadIdx.x & 1);
    }
    __device__ unsigned run_step() const { return blocks_per_band() * runs_per_block(); }
};

/* One thread's tile. Where planes are not a multiple of 4 long, its pixels are a quarter of a plane apart, so that
 * neighbouring lanes still touch neighbouring floats. Whatever lies outside the tensor loads as 0. */
template <bool Aligned> struct place {
    const walk &w;
    int channel, image, first_pixel;
    bool inside;

    __device__ place(const walk &along, unsigned run) : w(along), channel(w.channel()) {
        inside = run < w.runs && channel < w.pitch;
        if (w.backwards) run = w.runs - 1 - run;
        image = run / w.runs_per_image;
        first_pixel = run % w.runs_per_image * (Aligned ? 4 : 1);
    }

    __device__ int pixel(int p) const { return first_pixel + p * (Aligned ? 1 : w.runs_per_image); }
    __device__ bool has_pixel(int p) const { return inside && (Aligned || pixel(p) < w.pixels); }
    __device__ bool has(int c, int p) const { return has_pixel(p) && channel + c < w.channels; }
    __device__ size_t planar(int c, int p) const {
        return ((size_t)image * w.channels + channel + c) * w.pixels + pixel(p);
    }
    __device__ size_t packed(int p) const { return ((size_t)image * w.pixels + pixel(p)) * w.pitch + channel; }

    template <bool Packed, class T> __device__ void load(const T *data, tile &v) const {
        DC_UNROLL
        for (int i = 0; i < 4; i++) {
            if constexpr (Packed) {
                float pixel_values[4];
                load4_if(has_pixel(i), data + packed(i), pixel_values);
                for (int c = 0; c < 4; c++) v[c][i] = pixel_values[c];
            } else if constexpr (Aligned) {
                load4_if(has(i, 0), data + planar(i, 0), v[i]);
            } else {
                for (int p = 0; p < 4; p++) v[i][p] = has(i, p) ? (float)data[planar(i, p)] : 0;
            }
        }
    }

    template <bool Packed, class T> __device__ void store(T *data, const tile &v) const {
        DC_UNROLL
        for (int i = 0; i < 4; i++) {
            if constexpr (Packed) {
                if (has_pixel(i)) store4(data + packed(i), {v[0][i], v[1][i], v[2][i], v[3][i]});
            } else if constexpr (Aligned) {
                if (has(i, 0)) store4(data + planar(i, 0), v[i]);
            } else {
                for (int p = 0; p < 4; p++)
                    if (has(i, p)) data[planar(i, p)] = (T)v[i][p];
            }
        }
    }
};

template <class Body> DC_INLINE void each_element(Body body) {
    DC_UNROLL
    for (int i = 0; i < 16; i++) body(i / 4, i % 4);
}

/* A tensor's element type, layout and alignment, as a template argument. */
template <class T, bool Packed, bool Aligned> struct form {
    using element = T;
    using spot = place<Aligned>;
    static constexpr bool packed = Packed;
};

template <class Body> void with_form(const dc_cuda_tensor &t, Body body) {
    with_precision(t.format.bf16, [&](auto element) {
        with_flag(t.format.packed, [&](auto packed) {
            with_flag(t.pixels % 4 == 0, [&](auto aligned) {
                body(form<decltype(element), decltype(packed)::value, decltype(aligned)::value>());
            });
        });
    });
}

#endif
