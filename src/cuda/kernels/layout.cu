/* Between Darknet's planar floats and what cuDNN reads and writes. */
#include "cuda/kernels/tile.cuh"

template <class Form>
static __global__ __launch_bounds__(TILE_THREADS) void pack(walk w, const float *planar, typename Form::element *to) {
    typename Form::spot at(w, w.first_run());
    tile v;
    at.template load<false>(planar, v);
    at.template store<Form::packed>(to, v);
}

template <class Form>
static __global__ __launch_bounds__(TILE_THREADS) void unpack(walk w, const typename Form::element *from, float *planar,
                                                              dc_write mode) {
    typename Form::spot at(w, w.first_run());
    tile v, before = {};
    if (mode == DC_ACCUMULATE) at.template load<false>(planar, before);
    at.template load<Form::packed>(from, v);
    each_element([&](int c, int p) { v[c][p] += before[c][p]; });
    at.template store<false>(planar, v);
}

void dc_cuda_pack(dc_cuda_queue queue, const float *planar, dc_cuda_tensor to) {
    walk w(to, true);
    with_form(to, [&](auto form) {
        using Form = decltype(form);
        pack<Form><<<w.blocks(), TILE_THREADS, 0, queue.stream>>>(w, planar, (typename Form::element *)to.data);
    });
}

void dc_cuda_unpack(dc_cuda_queue queue, dc_cuda_tensor from, float *planar, dc_write mode) {
    walk w(from, true);
    with_form(from, [&](auto form) {
        using Form = decltype(form);
        unpack<Form>
            <<<w.blocks(), TILE_THREADS, 0, queue.stream>>>(w, (typename Form::element *)from.data, planar, mode);
    });
}

/* A filter is too short for tiles. These two write in order and gather what they read, which the cache absorbs. */
constexpr unsigned WEIGHT_THREADS = 256, WEIGHTS_PER_THREAD = 4,
                   WEIGHTS_PER_BLOCK = WEIGHT_THREADS * WEIGHTS_PER_THREAD;

template <class T> static __global__ void pack_weights(const float *planar, unsigned filters, dc_cuda_tensor to) {
    unsigned first = (blockIdx.x * WEIGHT_THREADS + threadIdx.x) * WEIGHTS_PER_THREAD;
    unsigned channel = first % to.pitch, tap = first / to.pitch % to.pixels, filter = first / to.pitch / to.pixels;
    if (filter >= to.batch) return;
    float v[WEIGHTS_PER_THREAD];
    for (unsigned c = 0; c < WEIGHTS_PER_THREAD; c++) {
        bool real = filter < filters && channel + c < to.channels;
        v[c] = real ? planar[(filter * to.channels + channel + c) * to.pixels + tap] : 0;
    }
    store4((T *)to.data + first, v);
}

/* Groups of a few channels are not padded. */
template <class T> static __global__ void pack_thin_weights(const float *planar, unsigned count, dc_cuda_tensor to) {
    unsigned i = blockIdx.x * WEIGHT_THREADS + threadIdx.x;
    unsigned channel = i % to.pitch, tap = i / to.pitch % to.pixels, filter = i / to.pitch / to.pixels;
    if (i < count) ((T *)to.data)[i] = (T)planar[(filter * to.channels + channel) * to.pixels + tap];
}

template <class T> static __global__ void add_weights(dc_cuda_tensor from, unsigned count, float *planar) {
    float sums[WEIGHTS_PER_THREAD];
    unsigned first = blockIdx.x * WEIGHTS_PER_BLOCK + threadIdx.x;
    for (unsigned j = 0, i = first; j < WEIGHTS_PER_THREAD; j++, i += WEIGHT_THREADS) {
        unsigned tap = i % from.pixels, channel = i / from.pixels % from.channels;
        unsigned filter = i / from.pixels / from.channels;
        unsigned source = from.format.packed ? (filter * from.pixels + tap) * from.pitch + channel : i;
        sums[j] = i < count ? planar[i] + (float)((const T *)from.data)[source] : 0;
    }
    for (unsigned j = 0, i = first; j < WEIGHTS_PER_THREAD; j++, i += WEIGHT_THREADS)
        if (i < count) planar[i] = sums[j];
}

void dc_cuda_pack_weights(dc_cuda_queue queue, const float *planar, int filters, dc_cuda_tensor packed) {
    unsigned count = (unsigned)packed.batch * packed.pixels * packed.pitch;
    with_precision(packed.format.bf16, [&](auto element) {
        using T = decltype(element);
        if (packed.pitch % WEIGHTS_PER_THREAD)
            pack_thin_weights<T>
                <<<ceil_div(count, WEIGHT_THREADS), WEIGHT_THREADS, 0, queue.stream>>>(planar, count, packed);
        else
            pack_weights<T>
                <<<ceil_div(count, WEIGHTS_PER_BLOCK), WEIGHT_THREADS, 0, queue.stream>>>(planar, filters, packed);
    });
}

void dc_cuda_add_weights(dc_cuda_queue queue, dc_cuda_tensor from, int filters, float *planar) {
    unsigned count = (unsigned)filters * from.channels * from.pixels;
    with_precision(from.format.bf16, [&](auto element) {
        add_weights<decltype(element)>
            <<<ceil_div(count, WEIGHTS_PER_BLOCK), WEIGHT_THREADS, 0, queue.stream>>>(from, count, planar);
    });
}
