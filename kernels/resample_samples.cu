#include "resample.cuh"
#include "samples.cuh"

// Resamples one axis of images whose samples are wider than a byte.
// Launch:  see batch.cuh; an item is one sample of the result.
// Expects: float64 weights; every span lies inside its image.
// Result:  float64 sums in tap order, from 0.0, without fused multiply-add.
extern "C" __global__ void __launch_bounds__(THREADS)
resample_samples(const int* first_tiles, const ResampleJob* jobs, int job_count, const u8* tables) {
    Tile tile = find_tile(first_tiles, job_count);
    const ResampleJob job = jobs[tile.job];
    const Image &source = job.source, &result = job.result;

    for_each_item(tile, result.pixels() * result.channels, [&](u64 item) {
        u64 pixel = item / u32(result.channels);
        Position at = locate(result, pixel);
        int output = job.horizontal ? at.x : at.y;
        Span span = table<Span>(tables, job.spans)[output];
        const double* weights =
            table<double>(tables, job.weights) + u64(output) * job.weights_per_output;

        int x = job.horizontal ? span.first : at.x + job.offset;
        int y = job.horizontal ? at.y + job.offset : span.first;
        u64 first_pixel = source.row(at.plane, y) * source.width + x;
        u64 stride = u64(job.horizontal ? 1 : source.width) * source.channels;

        with_sample_type(job, [&](auto zero) {
            using T = decltype(zero);
            const T* tap = source.pixel<T>(first_pixel) + (item - pixel * result.channels);
            double sum = 0.0;
#pragma unroll 2
            for (int k = 0; k < span.count; k++)
                sum += __ldg(weights + k) * __ldg(tap + k * stride);
            reinterpret_cast<T*>(result.data)[item] = to_sample<T>(sum);
        });
    });
}
