/* Depthwise 3x3 and 5x5 at strides 1 and 2, with half the kernel as padding.
 *
 * A block works on one channel, whose weights stay in registers. A thread takes a strip: a few rows of one column.
 * Neighbouring lanes take neighbouring columns, and the rows of a strip share their loads. */
#include "cuda/kernels/statistics.cuh"

constexpr int THREADS = 128;

template <int Size, int Stride> struct window {
    static constexpr int size = Size, stride = Stride, padding = Size / 2, taps = Size * Size;
    static constexpr int rows = Stride == 1 ? 8 : 4;         /* of z in a strip */
    static constexpr int reach = (rows - 1) * Stride + Size; /* the rows of x that they cover */
};

struct planes {
    int batch, channels, height, width, out_height, out_width;

    explicit planes(const dc_conv_shape *s)
        : batch(s->batch), channels(s->channels), height(s->height), width(s->width), out_height(dc_conv_out_height(s)),
          out_width(dc_conv_out_width(s)) {}

    __device__ int channel() const { return blockIdx.x % channels; }
    __device__ unsigned blocks_per_channel() const { return gridDim.x / channels; }
    __device__ size_t input(int image) const { return ((size_t)image * channels + channel()) * height * width; }
    __device__ size_t output(int image) const {
        return ((size_t)image * channels + channel()) * out_height * out_width;
    }
};

/* Calls body(image, top row, column) for this thread's strips of `rows` rows in planes of the given size. */
template <class Body> DC_INLINE void each_strip(const planes &p, int height, int width, int rows, Body body) {
    unsigned per_image = ceil_div(height, rows) * width, count = per_image * p.batch;
    for (unsigned i = blockIdx.x / p.channels * THREADS + threadIdx.x; i < count; i += p.blocks_per_channel() * THREADS)
        body(i / per_image, i % per_image / width * rows, i % per_image % width);
}

/* Calls body(strip row, tap, value) for each product in a strip of z. */
template <class W, class Body>
DC_INLINE void each_product(const planes &p, const float *__restrict__ plane, int top, int column, Body body) {
    int first_y = top * W::stride - W::padding, first_x = column * W::stride - W::padding;
    DC_UNROLL
    for (int i = 0; i < W::reach; i++) {
        const float *line = plane + (first_y + i) * p.width + first_x;
        DC_UNROLL
        for (int s = 0; s < W::size; s++) {
            float value = (unsigned)(first_y + i) < p.height && (unsigned)(first_x + s) < p.width ? line[s] : 0;
            DC_UNROLL
            for (int row = 0; row < W::rows; row++) {
                int r = i - row * W::stride;
                if (r >= 0 && r < W::size) body(row, r * W::size + s, value);
            }
        }
    }
}

template <class W, class T>
static __global__ __launch_bounds__(THREADS) void convolve(planes p, dc_cuda_epilogue e, dc_cuda_sums *sums,
                                                           const float *__restrict__ x, T *__restrict__ z) {
    float weights[W::taps], own[2] = {};
    for (int tap = 0; tap < W::taps; tap++) weights[tap] = e.block.weights[p.channel() * W::taps + tap];
    each_strip(p, p.out_height, p.out_width, W::rows, [&](int image, int top, int column) {
        float strip[W::rows] = {};
        each_product<W>(p, x + p.input(image), top, column,
                        [&](int row, int tap, float value) { strip[row] += weights[tap] * value; });
        T *out = z + p.output(image) + top * p.out_width + column;
        DC_UNROLL
        for (int row = 0; row < W::rows; row++)
            if (top + row < p.out_height) {
                T stored = out[row * p.out_width] = (T)strip[row];
                own[0] += (float)stored, own[1] += (float)stored * (float)stored;
            }
    });
    if (!e.norms) return;
    float first = sum_block<THREADS>(own), second = __shfl_sync(ALL_LANES, first, 1);
    total_channels(sums, p.channel(), 1, p.blocks_per_channel(), first, second,
                   finish_statistics{e, (double)p.batch * p.out_height * p.out_width});
}

template <class W, class T>
static __global__ __launch_bounds__(THREADS) void correlate(planes p, const float *__restrict__ x,
                                                            const T *__restrict__ dz, float *dw) {
    float own[W::taps] = {};
    each_strip(p, p.out_height, p.out_width, W::rows, [&](int image, int top, int column) {
        const T *out = dz + p.output(image) + top * p.out_width + column;
        float strip[W::rows];
        DC_UNROLL
        for (int row = 0; row < W::rows; row++)
            strip[row] = top + row < p.out_height ? (float)out[row * p.out_width] : 0;
        each_product<W>(p, x + p.input(image), top, column,
                        [&](int row, int tap, float value) { own[tap] += strip[row] * value; });
    });
    float total = sum_block<THREADS>(own);
    if (threadIdx.x < W::taps) atomicAdd(&dw[p.channel() * W::taps + threadIdx.x], total);
}

/* Here a strip is of dx. It starts on a multiple of the stride, so which taps reach each of its rows is known when
 * compiling; which reach its column is not. */
constexpr int INPUT_ROWS = 8;

template <class W, class T>
static __global__ __launch_bounds__(THREADS) void spread(planes p, const T *__restrict__ dz,
                                                         const float *__restrict__ w, float *__restrict__ dx,
                                                         dc_write mode) {
    float weights[W::taps];
    for (int tap = 0; tap < W::taps; tap++) weights[tap] = w[p.channel() * W::taps + tap];
    each_strip(p, p.height, p.width, INPUT_ROWS, [&](int image, int top, int column) {
        float *in = dx + p.input(image) + top * p.width + column, strip[INPUT_ROWS];
        DC_UNROLL
        for (int row = 0; row < INPUT_ROWS; row++)
            strip[row] = mode == DC_ACCUMULATE && top + row < p.height ? in[row * p.width] : 0;
        const T *plane = dz + p.output(image);
        int odd = (column + W::padding) % W::stride;
        DC_UNROLL
        for (int s = 0; s < W::size; s += W::stride) {
            int out_x = (column + W::padding) / W::stride - s / W::stride;
            bool reaches = s + odd < W::size && (unsigned)out_x < p.out_width;
            DC_UNROLL
            for (int i = -(W::padding / W::stride); i <= (INPUT_ROWS - 1 + W::padding) / W::stride; i++) {
                int out_y = top / W::stride + i;
                float value = reaches && (unsigned)out_y < p.out_height ? (float)plane[out_y * p.out_width + out_x] : 0;
                DC_UNROLL
                for (int r = 0; r < W::size; r++) {
                    int row = i * W::stride + r - W::padding, tap = r * W::size + s;
                    if (row >= 0 && row < INPUT_ROWS)
                        strip[row] += value * (odd && s + 1 < W::size ? weights[tap + 1] : weights[tap]);
                }
            }
        }
        DC_UNROLL
        for (int row = 0; row < INPUT_ROWS; row++)
            if (top + row < p.height) in[row * p.width] = strip[row];
    });
}

template <class Body> static void with_window(const dc_conv_shape *s, const dc_cuda_tensor &z, Body body) {
    with_precision(z.format.bf16, [&](auto element) {
        with_flag(s->size_x == 3, [&](auto small) {
            with_flag(s->stride_x == 1, [&](auto dense) {
                body(window < decltype(small)::value ? 3 : 5, decltype(dense)::value ? 1 : 2 > (),
                     (decltype(element) *)z.data);
            });
        });
    });
}

/* Enough blocks to fill the device, and no more than there are strips for. */
static unsigned blocks_for(const dc_cuda_queue &queue, const planes &p, int height, int width, int rows) {
    size_t most = ceil_div<size_t>((size_t)p.batch * ceil_div(height, rows) * width, THREADS);
    return p.channels * std::min<size_t>(most, ceil_div(16 * queue.multiprocessors, p.channels));
}

static bool fits(const dc_conv_shape *s, bool) {
    return s->groups > 1 && s->groups == s->channels && s->filters == s->channels && s->dilation == 1 &&
           (s->size_x == 3 || s->size_x == 5) && s->size_y == s->size_x && s->stride_x <= 2 &&
           s->stride_y == s->stride_x && s->padding_x == s->size_x / 2 && s->padding_y == s->padding_x;
}

static void forward(dc_cuda_queue queue, const dc_conv_shape *shape, dc_cuda_epilogue epilogue, const float *x,
                    dc_cuda_tensor z) {
    planes p(shape);
    with_window(shape, z, [&](auto w, auto *data) {
        unsigned blocks = blocks_for(queue, p, p.out_height, p.out_width, w.rows);
        convolve<decltype(w)><<<blocks, THREADS, 0, queue.stream>>>(p, epilogue, queue.sums, x, data);
    });
}

static void backward_input(dc_cuda_queue queue, const dc_conv_shape *shape, dc_cuda_tensor dz, const float *weights,
                           float *dx, dc_write mode) {
    planes p(shape);
    with_window(shape, dz, [&](auto w, auto *data) {
        unsigned blocks = blocks_for(queue, p, p.height, p.width, INPUT_ROWS);
        spread<decltype(w)><<<blocks, THREADS, 0, queue.stream>>>(p, data, weights, dx, mode);
    });
}

static void add_weight_gradient(dc_cuda_queue queue, const dc_conv_shape *shape, const float *x, dc_cuda_tensor dz,
                                float *dw) {
    planes p(shape);
    with_window(shape, dz, [&](auto w, auto *data) {
        unsigned blocks = blocks_for(queue, p, p.out_height, p.out_width, w.rows);
        correlate<decltype(w)><<<blocks, THREADS, 0, queue.stream>>>(p, x, data, dw);
    });
}

const dc_cuda_direct *dc_cuda_depthwise(void) {
    static const dc_cuda_direct kernels = {fits, forward, backward_input, add_weight_gradient};
    return &kernels;
}
