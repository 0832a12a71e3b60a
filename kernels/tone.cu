// The passes that change each pixel by itself.
#include "samples.cuh"

// Calls `change(source pixel, result pixel)` across a tile, with pointers of the job's sample type.
template <class Change>
__device__ inline void for_each_pixel(Tile tile, const Job& job, Change change) {
    with_sample_type(job, [&](auto zero) {
        using T = decltype(zero);
        for_each_item(tile, job.result.pixels(), [&](u64 pixel) {
            change(job.source.pixel<const T>(pixel), job.result.pixel<T>(pixel));
        });
    });
}

struct AlphaJob : Job {
    int premultiply;
};

template <class T>
__device__ inline T multiply_by_alpha(T color, T alpha) {
    if constexpr (IS_FLOAT<T>)
        return color * alpha;
    else
        return T((2 * u64(color) * alpha + HIGHEST<T>) / (2 * HIGHEST<T>));
}

template <class T>
__device__ inline T divide_by_alpha(T color, T alpha) {
    if (!(alpha > 0)) return color;
    if constexpr (IS_FLOAT<T>)
        return color / alpha;
    else
        return T(min(u32(HIGHEST<T>), u32(HIGHEST<T>) * u32(color) / u32(alpha)));
}

// Multiplies colours by the last channel, or divides them by it.
// Launch:  see batch.cuh; an item is one pixel.
// Expects: uint8, uint16 or float samples.
// Result:  integers are rounded going in and truncated coming back; floats keep their own
// precision.
extern "C" __global__ void __launch_bounds__(THREADS)
alpha(const int* first_tiles, const AlphaJob* jobs, int job_count, const u8*) {
    Tile tile = find_tile(first_tiles, job_count);
    const AlphaJob job = jobs[tile.job];
    const int colors = job.source.channels - 1;

    for_each_pixel(tile, job, [&](auto* source, auto* result) {
        auto opacity = result[colors] = __ldg(source + colors);
#pragma unroll 1
        for (int c = 0; c < colors; c++) {
            auto color = __ldg(source + c);
            result[c] = job.premultiply ? multiply_by_alpha(color, opacity)
                                        : divide_by_alpha(color, opacity);
        }
    });
}

struct JitterJob : Job {
    u64 shifts;  // a float64 for each colour
    double saturation, exposure, peak;
    int colors;
};

// Scales saturation and value, then shifts each colour.
// Launch:  see batch.cuh; an item is one pixel.
// Expects: the colours first; further channels are copied.
// Result:  float64 arithmetic in the order written, without fused multiply-add.
extern "C" __global__ void __launch_bounds__(THREADS)
jitter(const int* first_tiles, const JitterJob* jobs, int job_count, const u8* tables) {
    Tile tile = find_tile(first_tiles, job_count);
    const JitterJob job = jobs[tile.job];
    const double* shifts = table<double>(tables, job.shifts);

    for_each_pixel(tile, job, [&](auto* source, auto* result) {
        auto top = __ldg(source);
#pragma unroll 1
        for (int c = 1; c < job.colors; c++)
            if (__ldg(source + c) > top) top = __ldg(source + c);
#pragma unroll 1
        for (int c = 0; c < job.source.channels; c++) {
            auto sample = __ldg(source + c);
            if (c < job.colors) {
                double scaled = job.exposure * (top - job.saturation * (double(top) - sample));
                double shifted = clamp(scaled, 0.0, job.peak) + __ldg(shifts + c);
                sample = to_sample<decltype(sample)>(clamp(shifted, 0.0, job.peak));
            }
            result[c] = sample;
        }
    });
}

struct NormalizeJob : Job {
    u64 means, deviations;  // a float32 for each channel
    float divisor;
};

// Divides, subtracts a mean and divides by a deviation.
// Launch:  see batch.cuh; an item is one sample.
// Expects: a float32 result.
// Result:  float32 arithmetic with correctly rounded division.
extern "C" __global__ void __launch_bounds__(THREADS)
normalize(const int* first_tiles, const NormalizeJob* jobs, int job_count, const u8* tables) {
    Tile tile = find_tile(first_tiles, job_count);
    const NormalizeJob job = jobs[tile.job];
    const float *means = table<float>(tables, job.means),
                *deviations = table<float>(tables, job.deviations);

    for_each_item(tile, job.source.pixels() * job.source.channels, [&](u64 item) {
        float sample = 0;
        with_sample_type(job, [&](auto zero) {
            sample = __ldg(reinterpret_cast<const decltype(zero)*>(job.source.data) + item);
        });
        u32 channel = item % u32(job.source.channels);
        reinterpret_cast<float*>(job.result.data)[item] =
            (sample / job.divisor - __ldg(means + channel)) / __ldg(deviations + channel);
    });
}
