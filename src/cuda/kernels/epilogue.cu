/* Bias, batch norm and activation, between z in any form and Darknet's planar y and dy.
 *
 *   u = gain * z + offset,  y = f(u),  g = dy * f'(u)
 *   dz = gain * (g - mean(g) - (z - mean) * mean(g * (z - mean)) / (variance + epsilon))
 *
 * Only z is kept. u and g are computed again wherever they are needed, which is cheaper than reading them. */
#include "cuda/kernels/statistics.cuh"
#include "cuda/kernels/tile.cuh"

/* All zero for a padding channel, whose gradient then is too. */
DC_INLINE dc_cuda_norm norm_of(const dc_cuda_epilogue &e, const walk &w, int channel) {
    if (channel >= w.channels) return {};
    if (e.norms) {
        const float4 *halves = reinterpret_cast<const float4 *>(e.norms + channel);
        float4 low = halves[0], high = halves[1];
        return {low.x, low.y, low.z, low.w, high.x, high.y};
    }
    if (!e.block.scales) return {1, e.block.biases[channel]};
    return norm_from(e.block, channel, e.block.rolling_mean[channel], e.block.rolling_variance[channel]);
}

DC_INLINE void load_norms(const dc_cuda_epilogue &e, const walk &w, dc_cuda_norm (&norms)[4]) {
    DC_UNROLL
    for (int c = 0; c < 4; c++) norms[c] = norm_of(e, w, w.channel() + c);
}

/* Turns dy into g. */
DC_INLINE void through_activation(dc_activation activation, const dc_cuda_norm (&norms)[4], const tile &z, tile &dy) {
    with_activation(activation, [&](auto f) {
        each_element([&](int c, int p) { dy[c][p] *= f(norms[c].gain * z[c][p] + norms[c].offset).slope; });
    });
}

/* Totals each thread's two sums for each of its 4 channels over the launch. */
template <class Finish>
DC_INLINE void total_tiles(const walk &w, dc_cuda_sums *sums, float (&own)[4][2], Finish finish) {
    __shared__ float partial[TILE_THREADS / WARP][MOST_TILE_CHANNELS][2];
    unsigned run_bits = (WARP - 1) & ~((2 << w.quad_bits) - 2);
    DC_UNROLL
    for (int i = 0; i < 8; i++) {
        float sum = sum_lanes(own[i / 2][i % 2], run_bits);
        if (!(threadIdx.x & run_bits)) partial[threadIdx.x / WARP][4 * w.quad() + i / 2][i % 2] = sum;
    }
    __syncthreads();
    int count = min(4 << w.quad_bits, w.channels - w.band_channel());
    if (count <= 0) return;
    float first = 0, second = 0;
    for (int warp = 0; (int)threadIdx.x < count && warp < TILE_THREADS / WARP; warp++)
        first += partial[warp][threadIdx.x][0], second += partial[warp][threadIdx.x][1];
    total_channels(sums, w.band_channel(), count, w.blocks_per_band(), first, second, finish);
}

template <class Form>
static __global__ __launch_bounds__(TILE_THREADS) void measure(walk w, dc_cuda_epilogue e, dc_cuda_sums *sums,
                                                               double count, const typename Form::element *z) {
    float own[4][2] = {};
    for (unsigned run = w.first_run(); run < w.runs; run += 2 * w.run_step()) {
        tile a, b;
        typename Form::spot(w, run).template load<Form::packed>(z, a);
        typename Form::spot(w, run + w.run_step()).template load<Form::packed>(z, b);
        each_element([&](int c, int p) {
            own[c][0] += a[c][p] + b[c][p];
            own[c][1] += a[c][p] * a[c][p] + b[c][p] * b[c][p];
        });
    }
    total_tiles(w, sums, own, finish_statistics{e, count});
}

template <class Form>
static __global__ __launch_bounds__(TILE_THREADS, 4) void activate(walk w, dc_cuda_epilogue e,
                                                                   const typename Form::element *z, float *y) {
    typename Form::spot at(w, w.first_run());
    tile v;
    dc_cuda_norm norms[4];
    at.template load<Form::packed>(z, v);
    load_norms(e, w, norms);
    with_activation(e.block.activation, [&](auto f) {
        each_element([&](int c, int p) { v[c][p] = f(norms[c].gain * v[c][p] + norms[c].offset).value; });
    });
    at.template store<false>(y, v);
}

/* The gradients of bias and scale. Without batch norm g is dz, so this also stores it. */
template <class Form>
static __global__ __launch_bounds__(TILE_THREADS, 3) void sum_gradients(walk w, dc_cuda_epilogue e, dc_cuda_sums *sums,
                                                                        double count, const float *dy,
                                                                        typename Form::element *z,
                                                                        dc_block_gradients gradients) {
    dc_cuda_norm norms[4];
    load_norms(e, w, norms);
    float own[4][2] = {};
    for (unsigned run = w.first_run(); run < w.runs; run += w.run_step()) {
        typename Form::spot at(w, run);
        tile g, v = {};
        at.template load<false>(dy, g);
        if (e.norms || e.block.activation != DC_LINEAR) at.template load<Form::packed>(z, v);
        through_activation(e.block.activation, norms, v, g);
        each_element([&](int c, int p) { own[c][0] += g[c][p], own[c][1] += g[c][p] * (v[c][p] - norms[c].mean); });
        if (!e.norms) at.template store<Form::packed>(z, g);
    }
    total_tiles(w, sums, own, [&](int channel, double sum, double moment) {
        if (gradients.biases) gradients.biases[channel] += (float)sum;
        if (!e.norms) return;
        dc_cuda_norm &norm = e.norms[channel];
        float scale_gradient = (float)moment * norm.inverse_deviation;
        if (gradients.scales) gradients.scales[channel] += scale_gradient;
        norm.tilt = -norm.gain * norm.inverse_deviation * (float)(scale_gradient / count);
        norm.shift = -norm.gain * (float)(sum / count) - norm.tilt * norm.mean;
    });
}

template <class Form>
static __global__ __launch_bounds__(TILE_THREADS, 3) void through_norm(walk w, dc_cuda_epilogue e, const float *dy,
                                                                       typename Form::element *z) {
    typename Form::spot at(w, w.first_run());
    tile g, v;
    dc_cuda_norm norms[4];
    at.template load<false>(dy, g);
    at.template load<Form::packed>(z, v);
    load_norms(e, w, norms);
    through_activation(e.block.activation, norms, v, g);
    each_element([&](int c, int p) { g[c][p] = norms[c].gain * g[c][p] + (norms[c].tilt * v[c][p] + norms[c].shift); });
    at.template store<Form::packed>(z, g);
}

void dc_cuda_measure(dc_cuda_queue queue, dc_cuda_epilogue epilogue, dc_cuda_tensor z) {
    walk w(z, true);
    with_form(z, [&](auto form) {
        using Form = decltype(form);
        unsigned blocks = w.blocks(resident_blocks(measure<Form>, queue.multiprocessors, TILE_THREADS));
        measure<Form><<<blocks, TILE_THREADS, 0, queue.stream>>>(w, epilogue, queue.sums, (double)z.batch * z.pixels,
                                                                 (typename Form::element *)z.data);
    });
}

void dc_cuda_activate(dc_cuda_queue queue, dc_cuda_epilogue epilogue, dc_cuda_tensor z, float *y) {
    walk w(z, !z.format.packed);
    with_form(z, [&](auto form) {
        using Form = decltype(form);
        activate<Form><<<w.blocks(), TILE_THREADS, 0, queue.stream>>>(w, epilogue, (typename Form::element *)z.data, y);
    });
}

void dc_cuda_differentiate(dc_cuda_queue queue, dc_cuda_epilogue epilogue, const float *dy, dc_cuda_tensor z,
                           dc_block_gradients gradients) {
    walk there(z, false), back(z, true);
    with_form(z, [&](auto form) {
        using Form = decltype(form);
        auto *data = (typename Form::element *)z.data;
        unsigned blocks = there.blocks(resident_blocks(sum_gradients<Form>, queue.multiprocessors, TILE_THREADS));
        sum_gradients<Form><<<blocks, TILE_THREADS, 0, queue.stream>>>(there, epilogue, queue.sums,
                                                                       (double)z.batch * z.pixels, dy, data, gradients);
        if (epilogue.norms)
            through_norm<Form><<<back.blocks(), TILE_THREADS, 0, queue.stream>>>(back, epilogue, dy, data);
    });
}
