/* Convolutions with few inputs or outputs to each pixel, on tensor cores, straight from and to planar tensors: thin
 * 1x1 layers, and a network's first 3x3, whose 27 taps stand in for channels.
 * A run is 4 neighbouring pixels of one image: one wide access. */
#include "cuda/kernels/statistics.cuh"
#include "cuda/kernels/tensor_core.cuh"

constexpr int THREADS = 128, WARPS = THREADS / WARP;
constexpr int DEPTH_STEP = 32;             /* input channels that a warp loads before it multiplies */
constexpr int MOST_SHARED_WEIGHTS = 11264; /* 44 kB */

struct runs {
    unsigned per_image, count;

    explicit runs(const dc_cuda_tensor &t) : per_image(t.pixels / 4), count(per_image * t.batch) {}
    __device__ size_t pixels() const { return (size_t)4 * per_image; }
    __device__ size_t offset(unsigned run, int channels) const {
        return (size_t)(run / per_image) * channels * pixels() + run % per_image * 4;
    }
};

/* A source gives a cursor for a run, and the cursor loads that run of any input. */
template <class T> struct planar_source {
    const T *data;
    int channels;

    struct cursor {
        const T *first;
        size_t pixels;
        __device__ void load(bool inside, int input, float (&v)[4]) const {
            load4_if(inside, first + input * pixels, v);
        }
    };
    __device__ cursor at(const runs &r, unsigned run) const { return {data + r.offset(run, channels), r.pixels()}; }
};

/* Input 9 c + 3 i + j is channel c under tap (i, j) of a 3x3 window. Output rows are whole runs long. */
struct window_source {
    const float *data;
    int channels, height, width, stride, padding, runs_per_row;

    struct cursor {
        const window_source &s;
        const float *image;
        int top, left;
        __device__ void load(bool inside, int input, float (&v)[4]) const {
            int y = top + input / 3 % 3, x = left + input % 3;
            const float *row = image + (input / 9 * s.height + y) * s.width;
            for (int p = 0; p < 4; p++, x += s.stride)
                v[p] = inside && (unsigned)y < s.height && (unsigned)x < s.width ? __ldg(row + x) : 0;
        }
    };
    __device__ cursor at(const runs &r, unsigned run) const {
        int own = run % r.per_image;
        return {*this, data + (size_t)(run / r.per_image) * channels * height * width,
                own / runs_per_row * stride - padding, own % runs_per_row * 4 * stride - padding};
    }
};

/* out[m] = sum over k of weights[m * out_step + k * in_step] * in[k], at every pixel. */
struct mixture {
    const float *weights;
    int outputs, inputs, out_step, in_step;
    dc_write mode;
};

/* The band's weights as b operands: [inputs / 8][Tiles][lane]. */
template <int Tiles> DC_INLINE void share_weights(const mixture &m, int first_output, uint2 *shared) {
    int count = ceil_div(m.inputs, 8) * Tiles;
#pragma unroll 8
    for (int i = threadIdx.x / WARP; i < count; i += WARPS) {
        int output = first_output + i % Tiles * 8 + lane_row(), input = i / Tiles * 8 + 2 * lane_column();
        const float *w = m.weights + output * m.out_step + input * m.in_step;
        float even = output < m.outputs && input < m.inputs ? w[0] : 0;
        float odd = output < m.outputs && input + 1 < m.inputs ? w[m.in_step] : 0;
        shared[i * WARP + threadIdx.x % WARP] = make_uint2(tf32(even), tf32(odd));
    }
    __syncthreads();
}

/* A warp takes 8 runs, one for each row of lanes. sums[tile][half] is for pixels 2 half and 2 half + 1 of the run. */
template <int Tiles, class Cursor>
DC_INLINE void mix_run(const mixture &m, const uint2 *shared, const Cursor &in, bool inside,
                       float (&sums)[Tiles][2][4]) {
    for (int depth = 0; depth < m.inputs; depth += DEPTH_STEP) {
        float v[DEPTH_STEP / 4][4];
        DC_UNROLL
        for (int i = 0; i < DEPTH_STEP / 4; i++) {
            int input = depth + i / 2 * 8 + 2 * lane_column() + i % 2;
            in.load(inside && input < m.inputs, input, v[i]);
        }
        DC_UNROLL
        for (int step = 0; step < DEPTH_STEP / 8; step++) {
            if (depth + 8 * step >= m.inputs) break;
            const float *even = v[2 * step], *odd = v[2 * step + 1];
            const unsigned a[2][4] = {{tf32(even[0]), tf32(even[1]), tf32(odd[0]), tf32(odd[1])},
                                      {tf32(even[2]), tf32(even[3]), tf32(odd[2]), tf32(odd[3])}};
            DC_UNROLL
            for (int tile = 0; tile < Tiles; tile++) {
                uint2 b = shared[((depth / 8 + step) * Tiles + tile) * WARP + threadIdx.x % WARP];
                multiply_add(sums[tile][0], a[0], b);
                multiply_add(sums[tile][1], a[1], b);
            }
        }
    }
}

template <int Tiles>
DC_INLINE void total_band(const dc_cuda_epilogue &e, dc_cuda_sums *sums, int first_output, int count, unsigned blocks,
                          double values, const float (&own)[Tiles][2][2]) {
    __shared__ float partial[WARPS][Tiles * 8][2];
    DC_UNROLL
    for (int i = 0; i < Tiles * 4; i++) {
        float sum = sum_lanes(own[i / 4][i / 2 % 2][i % 2], WARP - 4);
        if (lane_row() == 0) partial[threadIdx.x / WARP][i / 4 * 8 + 2 * lane_column() + i / 2 % 2][i % 2] = sum;
    }
    __syncthreads();
    float first = 0, second = 0;
    for (int warp = 0; (int)threadIdx.x < count && warp < WARPS; warp++)
        first += partial[warp][threadIdx.x][0], second += partial[warp][threadIdx.x][1];
    total_channels(sums, first_output, count, blocks, first, second, finish_statistics{e, values});
}

/* A block computes a band of Tiles x 8 outputs. Forward passes may measure it; backward passes may add to it. */
template <int Tiles, bool Forward, class In, class Out>
static __global__ __launch_bounds__(THREADS, 3) void mix(runs r, mixture m, dc_cuda_epilogue e, dc_cuda_sums *totals,
                                                         In in, Out *__restrict__ out) {
    extern __shared__ uint2 shared[];
    int bands = ceil_div(m.outputs, Tiles * 8), first_output = blockIdx.x % bands * Tiles * 8;
    unsigned blocks = gridDim.x / bands;
    share_weights<Tiles>(m, first_output, shared);
    float own[Tiles][2][2] = {};
    for (unsigned first = (blockIdx.x / bands * WARPS + threadIdx.x / WARP) * 8; first < r.count;
         first += blocks * WARPS * 8) {
        unsigned run = first + lane_row();
        bool inside = run < r.count;
        Out *to = out + r.offset(run, m.outputs);
        float sums[Tiles][2][4] = {};
        auto output = [&](int i) { return first_output + i / 2 * 8 + 2 * lane_column() + i % 2; };
        auto sum = [&](int i, int pixel) -> float & { return sums[i / 2][pixel / 2][pixel % 2 * 2 + i % 2]; };
        if (!Forward && m.mode == DC_ACCUMULATE) {
            DC_UNROLL
            for (int i = 0; i < Tiles * 2; i++) {
                float v[4];
                load4_if(inside && output(i) < m.outputs, to + output(i) * r.pixels(), v);
                for (int p = 0; p < 4; p++) sum(i, p) = v[p];
            }
        }
        mix_run<Tiles>(m, shared, in.at(r, run), inside, sums);
        DC_UNROLL
        for (int i = 0; i < Tiles * 2; i++) {
            float v[4] = {sum(i, 0), sum(i, 1), sum(i, 2), sum(i, 3)};
            if (inside && output(i) < m.outputs) store4(to + output(i) * r.pixels(), v);
            for (int p = 0; Forward && p < 4; p++) own[i / 2][i % 2][0] += v[p], own[i / 2][i % 2][1] += v[p] * v[p];
        }
    }
    if (Forward && e.norms)
        total_band<Tiles>(e, totals, first_output, min(Tiles * 8, m.outputs - first_output), blocks, 4. * r.count, own);
}

template <int Tiles, bool Forward, class In, class Out>
static void launch_mix(dc_cuda_queue queue, runs r, mixture m, dc_cuda_epilogue e, In in, Out *out) {
    auto kernel = mix<Tiles, Forward, In, Out>;
    size_t shared_bytes = ceil_div(m.inputs, 8) * Tiles * WARP * sizeof(uint2);
    int bands = ceil_div(m.outputs, Tiles * 8);
    unsigned per_band = std::max(resident_blocks(kernel, queue.multiprocessors, THREADS, shared_bytes) / bands, 1);
    per_band = std::min(per_band, ceil_div<unsigned>(r.count, WARPS * 8));
    kernel<<<per_band * bands, THREADS, shared_bytes, queue.stream>>>(r, m, e, queue.sums, in, out);
}

/* As few bands as the registers and the shared memory allow, evenly filled. */
template <bool Forward, class In, class Out>
static void mix_in_bands(dc_cuda_queue queue, runs r, mixture m, dc_cuda_epilogue e, In in, Out *out) {
    int widest = std::min(64, MOST_SHARED_WEIGHTS / (ceil_div(m.inputs, 8) * 8) / 16 * 16);
    switch (ceil_div(m.outputs, 16 * ceil_div(m.outputs, widest))) {
    case 1: return launch_mix<2, Forward>(queue, r, m, e, in, out);
    case 2: return launch_mix<4, Forward>(queue, r, m, e, in, out);
    case 3: return launch_mix<6, Forward>(queue, r, m, e, in, out);
    default: return launch_mix<8, Forward>(queue, r, m, e, in, out);
    }
}

/* dw[filter, channel] += sum over pixels of dz[filter] * x[channel]. A block takes Filters x Channels of dw; each of
 * its warps sums all of that over its own pixels, 4 runs at a time, one for each column of lanes. */
template <int Filters, int Channels, class In, class T>
static __global__ __launch_bounds__(THREADS, 2) void correlate(runs r, int filters, int channels, In x,
                                                               const T *__restrict__ dz, float *dw) {
    int across = ceil_div(channels, Channels), tiles = across * ceil_div(filters, Filters);
    int first_filter = blockIdx.x % tiles / across * Filters, first_channel = blockIdx.x % tiles % across * Channels;
    float sums[Filters / 16][Channels / 8][4] = {};
    for (unsigned first = (blockIdx.x / tiles * WARPS + threadIdx.x / WARP) * 4; first < r.count;
         first += gridDim.x / tiles * WARPS * 4) {
        unsigned run = first + lane_column();
        int filter = first_filter + lane_row(), channel = first_channel + lane_row();
        const T *dz_run = dz + r.offset(run, filters) + filter * r.pixels();
        auto x_run = x.at(r, run);
        float g[Filters / 8][4], v[Channels / 8][4];
        DC_UNROLL
        for (int i = 0; i < Filters / 8; i++)
            load4_if(run < r.count && filter + 8 * i < filters, dz_run + 8 * i * r.pixels(), g[i]);
        DC_UNROLL
        for (int j = 0; j < Channels / 8; j++)
            x_run.load(run < r.count && channel + 8 * j < channels, channel + 8 * j, v[j]);
        DC_UNROLL
        for (int p = 0; p < 4; p += 2) {
            DC_UNROLL
            for (int i = 0; i < Filters / 16; i++) {
                const float *low = g[2 * i], *high = g[2 * i + 1];
                const unsigned a[4] = {tf32(low[p]), tf32(high[p]), tf32(low[p + 1]), tf32(high[p + 1])};
                DC_UNROLL
                for (int j = 0; j < Channels / 8; j++)
                    multiply_add(sums[i][j], a, make_uint2(tf32(v[j][p]), tf32(v[j][p + 1])));
            }
        }
    }

    __shared__ float total[Filters][Channels + 8];
    for (int warp = 0; warp < WARPS; warp++) {
        if (threadIdx.x / WARP == warp) {
            DC_UNROLL
            for (int n = 0; n < Filters * Channels / WARP; n++) {
                int i = n / 4 / (Channels / 8), j = n / 4 % (Channels / 8), k = n % 4;
                float &cell = total[16 * i + lane_row() + k / 2 * 8][8 * j + 2 * lane_column() + k % 2];
                cell = (warp ? cell : 0) + sums[i][j][k];
            }
        }
        __syncthreads();
    }
    for (int n = threadIdx.x; n < Filters * Channels; n += THREADS) {
        int filter = first_filter + n / Channels, channel = first_channel + n % Channels;
        if (filter < filters && channel < channels)
            atomicAdd(&dw[filter * channels + channel], total[n / Channels][n % Channels]);
    }
}

template <class In>
static void mix_forward(dc_cuda_queue queue, dc_cuda_epilogue epilogue, int inputs, In x, dc_cuda_tensor z) {
    mixture m = {epilogue.block.weights, z.channels, inputs, inputs, 1, DC_OVERWRITE};
    with_precision(z.format.bf16, [&](auto element) {
        mix_in_bands<true>(queue, runs(z), m, epilogue, x, (decltype(element) *)z.data);
    });
}

template <int Channels, class In>
static void launch_correlate(dc_cuda_queue queue, int inputs, In x, dc_cuda_tensor dz, float *dw) {
    runs r(dz);
    with_precision(dz.format.bf16, [&](auto element) {
        with_flag(dz.channels > 32, [&](auto tall) {
            using T = decltype(element);
            constexpr int filters = decltype(tall)::value ? 64 : 32;
            auto kernel = correlate<filters, Channels, In, T>;
            int tiles = ceil_div(dz.channels, filters) * ceil_div(inputs, Channels);
            unsigned per_tile = std::max(resident_blocks(kernel, queue.multiprocessors, THREADS) / tiles, 1);
            per_tile = std::min(per_tile, ceil_div<unsigned>(r.count, WARPS * 4));
            kernel<<<per_tile * tiles, THREADS, 0, queue.stream>>>(r, dz.channels, inputs, x, (const T *)dz.data, dw);
        });
    });
}

/* Asks about the code, not the card: a new card may be running what was compiled for an old one. */
static bool has_tf32() {
    cudaFuncAttributes code;
    return cudaFuncGetAttributes(&code, correlate<32, 32, planar_source<float>, float>) == cudaSuccess &&
           code.ptxVersion >= 80;
}

static bool is_plain(const dc_conv_shape *s, int size) {
    return has_tf32() && s->size_x == size && s->size_y == size && s->groups == 1 && s->stride_x == s->stride_y &&
           s->padding_x == s->padding_y;
}

namespace pointwise {

/* Past this many multiply-adds for each value moved, cuDNN's kernels repay the changes of layout (H100, 256 to
 * 128 channels at 52 x 52, batch 16: we win in TF32 and lose in bf16). */
static bool fits(const dc_conv_shape *s, bool in_bf16) {
    long long most_intensity = in_bf16 ? 64 : 96;
    return is_plain(s, 1) && s->stride_x == 1 && !s->padding_x && s->height * s->width % 4 == 0 &&
           std::max(s->channels, s->filters) <= MOST_SHARED_WEIGHTS / 16 &&
           s->channels * s->filters <= most_intensity * (s->channels + s->filters);
}

static void forward(dc_cuda_queue queue, const dc_conv_shape *s, dc_cuda_epilogue epilogue, const float *x,
                    dc_cuda_tensor z) {
    mix_forward(queue, epilogue, s->channels, planar_source<float>{x, s->channels}, z);
}

static void backward_input(dc_cuda_queue queue, const dc_conv_shape *s, dc_cuda_tensor dz, const float *w, float *dx,
                           dc_write mode) {
    mixture m = {w, s->channels, s->filters, 1, s->channels, mode};
    with_precision(dz.format.bf16, [&](auto element) {
        using T = decltype(element);
        mix_in_bands<false>(queue, runs(dz), m, {}, planar_source<T>{(const T *)dz.data, s->filters}, dx);
    });
}

static void add_weight_gradient(dc_cuda_queue queue, const dc_conv_shape *s, const float *x, dc_cuda_tensor dz,
                                float *dw) {
    (s->channels > 32 ? launch_correlate<64, planar_source<float>>
                      : launch_correlate<32, planar_source<float>>)(queue, s->channels, {x, s->channels}, dz, dw);
}

} // namespace pointwise

namespace stem {

constexpr int TAPS = 9;

static bool fits(const dc_conv_shape *s, bool) {
    return is_plain(s, 3) && s->dilation == 1 && s->channels * TAPS <= DEPTH_STEP && dc_conv_out_width(s) % 4 == 0;
}

static window_source windows(const dc_conv_shape *s, const float *x) {
    return {x, s->channels, s->height, s->width, s->stride_x, s->padding_x, dc_conv_out_width(s) / 4};
}

static void forward(dc_cuda_queue queue, const dc_conv_shape *s, dc_cuda_epilogue epilogue, const float *x,
                    dc_cuda_tensor z) {
    mix_forward(queue, epilogue, s->channels * TAPS, windows(s, x), z);
}

static void add_weight_gradient(dc_cuda_queue queue, const dc_conv_shape *s, const float *x, dc_cuda_tensor dz,
                                float *dw) {
    launch_correlate<32>(queue, s->channels * TAPS, windows(s, x), dz, dw);
}

/* Plain loops, a thread for each value: a first layer has no use for this gradient. */
template <class T>
static __global__ void gather(dc_conv_shape s, int out_height, int out_width, size_t count, const T *dz, const float *w,
                              float *dx, dc_write mode) {
    size_t i = (size_t)blockIdx.x * THREADS + threadIdx.x, plane = i / s.width / s.height;
    if (i >= count) return;
    const T *image = dz + plane / s.channels * s.filters * out_height * out_width;
    float sum = mode == DC_ACCUMULATE ? dx[i] : 0;
    for (int tap = 0; tap < TAPS; tap++) {
        int y = (int)(i / s.width % s.height) + s.padding_y - tap / 3, x = (int)(i % s.width) + s.padding_x - tap % 3;
        if (y < 0 || x < 0 || y % s.stride_y || x % s.stride_x) continue;
        y /= s.stride_y, x /= s.stride_x;
        for (int f = 0; y < out_height && x < out_width && f < s.filters; f++)
            sum += (float)image[(f * out_height + y) * out_width + x] *
                   w[(f * s.channels + plane % s.channels) * TAPS + tap];
    }
    dx[i] = sum;
}

static void backward_input(dc_cuda_queue queue, const dc_conv_shape *s, dc_cuda_tensor dz, const float *w, float *dx,
                           dc_write mode) {
    size_t count = (size_t)s->batch * s->channels * s->height * s->width;
    with_precision(dz.format.bf16, [&](auto element) {
        gather<<<ceil_div<size_t>(count, THREADS), THREADS, 0, queue.stream>>>(
            *s, dc_conv_out_height(s), dc_conv_out_width(s), count, (const decltype(element) *)dz.data, w, dx, mode);
    });
}

} // namespace stem

const dc_cuda_direct *dc_cuda_pointwise(void) {
    using namespace pointwise;
    static const dc_cuda_direct kernels = {fits, forward, backward_input, add_weight_gradient};
    return &kernels;
}

const dc_cuda_direct *dc_cuda_stem(void) {
    using namespace stem;
    static const dc_cuda_direct kernels = {fits, forward, backward_input, add_weight_gradient};
    return &kernels;
}
