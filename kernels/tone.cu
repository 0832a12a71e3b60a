// The passes that change each pixel by itself.
#include "samples.cuh"

// Calls `change(source pixel, result pixel)` across a tile, with pointers of the samples' type.
template <class Change>
__device__ inline void for_each_pixel(Tile tile, const Spec& spec, Change change) {
    with_sample_type(spec, [&](auto zero) {
        using T = decltype(zero);
        for_each_item(tile, spec.result.pixels(), [&](u64 pixel) {
            change(spec.source.pixel<const T>(pixel), spec.result.pixel<T>(pixel));
        });
    });
}

struct AlphaSpec : Spec {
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
alpha(const int* first_tiles, const AlphaSpec* specs, int spec_count, const u8*) {
    Tile tile = find_tile(first_tiles, spec_count);
    const AlphaSpec spec = specs[tile.spec];
    const int colors = spec.source.channels - 1;

    for_each_pixel(tile, spec, [&](auto* source, auto* result) {
        auto opacity = result[colors] = __ldg(source + colors);
#pragma unroll 1
        for (int c = 0; c < colors; c++) {
            auto color = __ldg(source + c);
            result[c] = spec.premultiply ? multiply_by_alpha(color, opacity)
                                        : divide_by_alpha(color, opacity);
        }
    });
}

struct JitterSpec : Spec {
    u64 shifts;  // a float64 for each colour
    double saturation, exposure, peak;
    int colors;
};

// Scales saturation and value, then shifts each colour.
// Launch:  see batch.cuh; an item is one pixel.
// Expects: the colours first; further channels are copied.
// Result:  float64 arithmetic in the order written, without fused multiply-add.
extern "C" __global__ void __launch_bounds__(THREADS)
jitter(const int* first_tiles, const JitterSpec* specs, int spec_count, const u8* tables) {
    Tile tile = find_tile(first_tiles, spec_count);
    const JitterSpec spec = specs[tile.spec];
    const double* shifts = table<double>(tables, spec.shifts);

    for_each_pixel(tile, spec, [&](auto* source, auto* result) {
        auto top = __ldg(source);
#pragma unroll 1
        for (int c = 1; c < spec.colors; c++)
            if (__ldg(source + c) > top) top = __ldg(source + c);
#pragma unroll 1
        for (int c = 0; c < spec.source.channels; c++) {
            auto sample = __ldg(source + c);
            if (c < spec.colors) {
                double scaled = spec.exposure * (top - spec.saturation * (double(top) - sample));
                double shifted = clamp(scaled, 0.0, spec.peak) + __ldg(shifts + c);
                sample = to_sample<decltype(sample)>(clamp(shifted, 0.0, spec.peak));
            }
            result[c] = sample;
        }
    });
}

struct NormalizeSpec : Spec {
    u64 means, deviations;  // a float32 for each channel
    float divisor;
};

// Divides, subtracts a mean and divides by a deviation.
// Launch:  see batch.cuh; an item is one sample.
// Expects: a float32 result.
// Result:  float32 arithmetic with correctly rounded division.
extern "C" __global__ void __launch_bounds__(THREADS)
normalize(const int* first_tiles, const NormalizeSpec* specs, int spec_count, const u8* tables) {
    Tile tile = find_tile(first_tiles, spec_count);
    const NormalizeSpec spec = specs[tile.spec];
    const float *means = table<float>(tables, spec.means),
                *deviations = table<float>(tables, spec.deviations);

    for_each_item(tile, spec.source.pixels() * spec.source.channels, [&](u64 item) {
        float sample = 0;
        with_sample_type(spec, [&](auto zero) {
            sample = __ldg(reinterpret_cast<const decltype(zero)*>(spec.source.data) + item);
        });
        u32 channel = item % u32(spec.source.channels);
        reinterpret_cast<float*>(spec.result.data)[item] =
            (sample / spec.divisor - __ldg(means + channel)) / __ldg(deviations + channel);
    });
}
