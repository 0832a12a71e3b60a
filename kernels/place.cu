#include "vectors.cuh"

// A PlacePass. Its images count each byte of a pixel as a channel, so one code serves every type.
struct PlaceSpec : Spec {
    long long fill;  // one pixel; negative to repeat the window's edge
    int origin_u, origin_v, step_u, step_v;
    int transpose;
    int left, top, right, bottom;
};

// The source pixel for a place in the result, or the fill. `run` counts the pixels of the result's
// row, from this one on, that lie side by side in the source too.
struct Lookup {
    const u8* pixel;
    int run;
};

__device__ inline Lookup look_up(const PlaceSpec& spec, Position at, const u8* tables) {
    int u = spec.origin_u + spec.step_u * (spec.transpose ? at.y : at.x);
    int v = spec.origin_v + spec.step_v * (spec.transpose ? at.x : at.y);
    int inside_u = clamp(u, spec.left, spec.right - 1);
    int inside_v = clamp(v, spec.top, spec.bottom - 1);
    if (spec.fill >= 0 && (u != inside_u || v != inside_v)) return {tables + spec.fill, 0};
    bool forward = !spec.transpose && spec.step_u == 1 && u == inside_u;
    const Image& source = spec.source;
    return {source.pixel<u8>(source.row(at.plane, inside_v) * source.width + inside_u),
            forward ? min(spec.right - u, spec.result.width - at.x) : 0};
}

// Crops, pads, flips and turns.
// Launch:  see batch.cuh; an item is 16 aligned bytes of the result, taken as one long row.
// Expects: a window that is not empty and lies inside the source.
// Result:  copied bytes. No byte outside the two images is touched.
extern "C" __global__ void __launch_bounds__(THREADS)
place(const int* first_tiles, const PlaceSpec* specs, int spec_count, const u8* tables) {
    Tile tile = find_tile(first_tiles, spec_count);
    const PlaceSpec spec = specs[tile.spec];
    const Image& result = spec.result;
    const u8* source_end = spec.source.pixel<u8>(spec.source.pixels());
    const u64 size = result.pixels() * result.channels;

    for_each_item(tile, (size + VECTOR - 1) / VECTOR, [&](u64 item) {
        u64 first = item * VECTOR, pixel = first / u32(result.channels);
        int byte = first - pixel * result.channels;
        Position at = locate(result, pixel);
        Lookup from = look_up(spec, at, tables);

        auto next_byte = [&]() -> u32 {
            if (byte == result.channels) {
                byte = 0;
                if (++at.x == result.width) at.x = 0, at.y++;
                if (at.y == result.height) at.y = 0, at.plane++;
                from = look_up(spec, at, tables);
            }
            return __ldg(from.pixel + byte++);
        };
        uint4* vectors = reinterpret_cast<uint4*>(result.data);
        if (from.run * result.channels - byte >= VECTOR) {
            vectors[item] = load_vector_before(from.pixel + byte, source_end);
        } else if (first + VECTOR <= size) {
            vectors[item] = gather_vector(next_byte);
        } else {
#pragma unroll 1
            for (u64 i = first; i < size; i++) result.data[i] = next_byte();
        }
    });
}
