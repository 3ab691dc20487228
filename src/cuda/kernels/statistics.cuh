/* Per-channel sums over a whole launch, and the batch norm that follows from them.
 * The last block to add its share finishes the job, which saves a launch. */
#ifndef DC_CUDA_KERNELS_STATISTICS_CUH
#define DC_CUDA_KERNELS_STATISTICS_CUH

#include "cuda/kernels.h"
#include "cuda/kernels/common.cuh"

/* Every thread of a block calls this. Thread i < count brings the block's two sums for channel first_channel + i, as
 * `blocks` blocks do in all. In the last of them, thread i then calls finish(channel, first, second) with the totals.
 */
template <class Finish>
DC_INLINE void total_channels(dc_cuda_sums *sums, int first_channel, int count, unsigned blocks, float first,
                              float second, Finish finish) {
    __shared__ bool last;
    bool mine = (int)threadIdx.x < count;
    int channel = first_channel + threadIdx.x;
    if (mine) {
        atomicAdd(&sums[channel].first, (double)first);
        atomicAdd(&sums[channel].second, (double)second);
        __threadfence();
    }
    __syncthreads();
    if (threadIdx.x == 0) last = atomicInc(&sums[first_channel].arrivals, blocks - 1) == blocks - 1; /* wraps to 0 */
    __syncthreads();
    if (!last || !mine) return;
    __threadfence();
    volatile dc_cuda_sums *totals = &sums[channel];
    double first_total = totals->first, second_total = totals->second;
    totals->first = 0, totals->second = 0;
    finish(channel, first_total, second_total);
}

DC_INLINE dc_cuda_norm norm_from(const dc_block &block, int channel, float mean, float variance) {
    float inverse_deviation = rsqrtf(variance + block.epsilon), gain = block.scales[channel] * inverse_deviation;
    return {gain, block.biases[channel] - gain * mean, mean, inverse_deviation};
}

/* The `finish` for sums of z and of z^2 over `count` values. */
struct finish_statistics {
    const dc_cuda_epilogue &epilogue;
    double count;

    __device__ void operator()(int channel, double sum, double squares) const {
        const dc_block &block = epilogue.block;
        double mean = sum / count, variance = squares / count - mean * mean;
        if (variance < 0) variance = 0;
        epilogue.norms[channel] = norm_from(block, channel, mean, variance);
        float unbiased = count > 1 ? variance * count / (count - 1) : variance;
        block.rolling_mean[channel] += block.rolling_rate * ((float)mean - block.rolling_mean[channel]);
        block.rolling_variance[channel] += block.rolling_rate * (unbiased - block.rolling_variance[channel]);
    }
};

#endif
