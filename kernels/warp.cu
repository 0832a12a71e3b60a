#include "samples.cuh"

struct WarpSpec : Spec {
    long long fill;  // one pixel; negative to repeat the source's edge
    double a, b, c, d, e, f;
    int nearest;
};

// The pixel at whole coordinates (i, j). They stay float64 until clamped: they may be any size.
__device__ inline const u8* pixel_at(const WarpSpec& spec, int plane, double i, double j,
                                     int pixel_bytes, const u8* tables) {
    const Image& source = spec.source;
    double x = clamp(i, 0.0, source.width - 1.0), y = clamp(j, 0.0, source.height - 1.0);
    if (spec.fill >= 0 && (x != i || y != j)) return tables + spec.fill;
    return source.data + (source.row(plane, int(y)) * source.width + int(x)) * pixel_bytes;
}

__device__ inline double mix(double left, double right, double share) {
    return left * (1 - share) + right * share;
}

// Samples images through an affine map, nearest or bilinear.
// Launch:  see batch.cuh; an item is one pixel of the result.
// Expects: a finite map from the result's coordinates to the source's.
// Result:  float64 arithmetic in the order written, without fused multiply-add.
extern "C" __global__ void __launch_bounds__(THREADS, 3)
warp(const int* first_tiles, const WarpSpec* specs, int spec_count, const u8* tables) {
    Tile tile = find_tile(first_tiles, spec_count);
    const WarpSpec spec = specs[tile.spec];
    const int channels = spec.result.channels;
    int pixel_bytes = 0;
    with_sample_type(spec, [&](auto zero) { pixel_bytes = channels * sizeof zero; });

    for_each_item(tile, spec.result.pixels(), [&](u64 pixel) {
        Position at = locate(spec.result, pixel);
        double u = (spec.a * (at.x + 0.5) + spec.b * (at.y + 0.5)) + spec.c;
        double v = (spec.d * (at.x + 0.5) + spec.e * (at.y + 0.5)) + spec.f;
        if (!spec.nearest) u -= 0.5, v -= 0.5;
        double i = floor(u), j = floor(v);
        auto corner = [&](int right, int down) {
            return pixel_at(spec, at.plane, i + right, j + down, pixel_bytes, tables);
        };
        const u8 *top_left = corner(0, 0), *top_right = corner(1, 0);
        const u8 *bottom_left = corner(0, 1), *bottom_right = corner(1, 1);

        with_sample_type(spec, [&](auto zero) {
            using T = decltype(zero);
            T* result = spec.result.pixel<T>(pixel);
#pragma unroll 1
            for (int c = 0; c < channels; c++) {
                auto sample = [=](const u8* from) {
                    return __ldg(reinterpret_cast<const T*>(from) + c);
                };
                if (spec.nearest) {
                    result[c] = sample(top_left);
                } else {
                    double top = mix(sample(top_left), sample(top_right), u - i);
                    double bottom = mix(sample(bottom_left), sample(bottom_right), u - i);
                    result[c] = to_sample<T>(mix(top, bottom, v - j));
                }
            }
        });
    });
}
