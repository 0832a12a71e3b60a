#include "vectors.cuh"

// A PlacePass. Its images count each byte of a pixel as a channel, so one code serves every type.
struct PlaceJob : Job {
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

__device__ inline Lookup look_up(const PlaceJob& job, Position at, const u8* tables) {
    int u = job.origin_u + job.step_u * (job.transpose ? at.y : at.x);
    int v = job.origin_v + job.step_v * (job.transpose ? at.x : at.y);
    int inside_u = clamp(u, job.left, job.right - 1), inside_v = clamp(v, job.top, job.bottom - 1);
    if (job.fill >= 0 && (u != inside_u || v != inside_v)) return {tables + job.fill, 0};
    bool forward = !job.transpose && job.step_u == 1 && u == inside_u;
    return {job.source.pixel<u8>(job.source.row(at.plane, inside_v) * job.source.width + inside_u),
            forward ? min(job.right - u, job.result.width - at.x) : 0};
}

// Crops, pads, flips and turns.
// Launch:  see batch.cuh; an item is 16 aligned bytes of the result, taken as one long row.
// Expects: a window that is not empty and lies inside the source.
// Result:  copied bytes. No byte outside the two images is touched.
extern "C" __global__ void __launch_bounds__(THREADS)
place(const int* first_tiles, const PlaceJob* jobs, int job_count, const u8* tables) {
    Tile tile = find_tile(first_tiles, job_count);
    const PlaceJob job = jobs[tile.job];
    const Image& result = job.result;
    const u8* source_end = job.source.pixel<u8>(job.source.pixels());
    const u64 size = result.pixels() * result.channels;

    for_each_item(tile, (size + VECTOR - 1) / VECTOR, [&](u64 item) {
        u64 first = item * VECTOR, pixel = first / u32(result.channels);
        int byte = first - pixel * result.channels;
        Position at = locate(result, pixel);
        Lookup from = look_up(job, at, tables);

        auto next_byte = [&]() -> u32 {
            if (byte == result.channels) {
                byte = 0;
                if (++at.x == result.width) at.x = 0, at.y++;
                if (at.y == result.height) at.y = 0, at.plane++;
                from = look_up(job, at, tables);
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
