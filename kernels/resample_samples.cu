#include "resample.cuh"
#include "samples.cuh"

// Resamples one axis of images whose samples are wider than a byte.
// Launch:  see batch.cuh; an item is one sample of the result.
// Expects: float64 weights; every span lies inside its image.
// Result:  float64 sums in tap order, from 0.0, without fused multiply-add.
extern "C" __global__ void __launch_bounds__(THREADS)
resample_samples(const int* first_tiles, const ResampleSpec* specs, int spec_count,
                 const u8* tables) {
    Tile tile = find_tile(first_tiles, spec_count);
    const ResampleSpec spec = specs[tile.spec];
    const Image &source = spec.source, &result = spec.result;

    for_each_item(tile, result.pixels() * result.channels, [&](u64 item) {
        u64 pixel = item / u32(result.channels);
        Position at = locate(result, pixel);
        int output = spec.horizontal ? at.x : at.y;
        Span span = table<Span>(tables, spec.spans)[output];
        const double* weights =
            table<double>(tables, spec.weights) + u64(output) * spec.weights_per_output;

        int x = spec.horizontal ? spec.origin + span.first : at.x + spec.offset;
        int y = spec.horizontal ? at.y + spec.offset : spec.origin + span.first;
        u64 first_pixel = source.row(at.plane, y) * source.width + x;
        u64 stride = u64(spec.horizontal ? 1 : source.width) * source.channels;

        with_sample_type(spec, [&](auto zero) {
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
