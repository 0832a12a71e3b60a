// The uint8 resampler. One loop serves both axes and any channel count.
//
// A *line* is what a tap steps over: a row for the vertical pass, a column of bytes for the
// horizontal one. The bytes along a line are its *lanes*, and they all take the same weights. A
// block stages the source lines of its tile in shared memory, aligned (and for the horizontal pass
// transposed), so each thread can sum 16 lanes of one output line with one load a tap.
#include "resample.cuh"
#include "vectors.cuh"

constexpr int WEIGHT_BITS = 22;
constexpr int STAGED_VECTORS = 1536;  // a tile's whole source when bicubic shrinks up to 4.9 times

// Part of an image: `rows` rows of `bytes` bytes, which start `pitch` bytes apart.
struct Patch {
    u8* corner;
    u32 pitch;
    int rows, bytes;

    __device__ u8* row(int y) const { return corner + u64(u32(y)) * pitch; }
};

struct Workspace {
    uint4 staged[STAGED_VECTORS + STAGED_VECTORS / 64];
    uint4 finished[THREADS + 64];  // the tile's result: rows, each followed by a spare vector
    // What the whole block shares lies here, which leaves the registers to sums and loads.
    Patch source, result;  // the source from line 0 on, with the tile's lanes
    const u8* source_end;
    int first_line, end_line;
};

__device__ inline u32 to_byte(int sum) { return min(max(sum >> WEIGHT_BITS, 0), 255); }

struct Vertical {
    static constexpr bool HORIZONTAL = false;
    static constexpr int TILE_ROWS = 32, TILE_BYTES = 128;
    static constexpr int GROUPS = TILE_BYTES / VECTOR;  // threads that share an output line

    __device__ static int slot(int line) { return line * GROUPS; }

    template <class Load>
    __device__ static void stage(uint4* staged, Patch patch, Load load) {
        int group = threadIdx.x % GROUPS;
        if (group * VECTOR >= patch.bytes) return;
#pragma unroll 2
        for (int row = threadIdx.x / GROUPS; row < patch.rows; row += THREADS / GROUPS)
            staged[slot(row) + group] = load(patch.row(row) + group * VECTOR);
    }

    __device__ static void finish(uint4* finished, int line, int group, const int (&sums)[VECTOR]) {
        auto word = [&](int i) {
            return to_byte(sums[i]) | to_byte(sums[i + 1]) << 8 | to_byte(sums[i + 2]) << 16 |
                   to_byte(sums[i + 3]) << 24;
        };
        finished[line * (GROUPS + 1) + group] = {word(0), word(4), word(8), word(12)};
    }
};

// Lane i of group g is row GROUPS * i + g, which puts the byte stores of `finish` in different
// banks.
struct Horizontal {
    static constexpr bool HORIZONTAL = true;
    static constexpr int TILE_ROWS = 64, TILE_BYTES = 64;
    static constexpr int GROUPS = TILE_ROWS / VECTOR;

    // A spare vector every 16 lines puts the stores of `stage` in different banks.
    __device__ static int slot(u32 line) { return line * GROUPS + line / VECTOR; }

    // A thread turns 16 bytes of four rows into one word of 16 lines. A warp loads 128 bytes a row.
    template <class Load>
    __device__ static void stage(uint4* staged, Patch patch, Load load) {
        int word = threadIdx.x % 4, group = threadIdx.x / 32 % GROUPS;
        int first_vector = threadIdx.x / 4 % 8 + threadIdx.x / (32 * GROUPS) * 8;
        constexpr int STEP = THREADS / (4 * GROUPS) * VECTOR;
        for (int column = first_vector * VECTOR; column < patch.bytes; column += STEP) {
            auto lane = [&](int i) {
                int row = min(GROUPS * (4 * word + i) + group, patch.rows - 1);
                return load(patch.row(row) + column);
            };
            uint4 a = lane(0), b = lane(1), c = lane(2), d = lane(3);
            u32* words = reinterpret_cast<u32*>(staged + slot(column) + group) + word;
            auto put = [&](int line, uint4 lines) {
                u32* at = words + 4 * GROUPS * line;
                at[0] = lines.x, at[4 * GROUPS] = lines.y;
                at[8 * GROUPS] = lines.z, at[12 * GROUPS] = lines.w;
            };
            put(0, transpose_bytes(a.x, b.x, c.x, d.x));
            put(4, transpose_bytes(a.y, b.y, c.y, d.y));
            put(8, transpose_bytes(a.z, b.z, c.z, d.z));
            put(12, transpose_bytes(a.w, b.w, c.w, d.w));
        }
    }

    __device__ static void finish(uint4* finished, int line, int group, const int (&sums)[VECTOR]) {
        u8* bytes = reinterpret_cast<u8*>(finished);
#pragma unroll
        for (int i = 0; i < VECTOR; i++)
            bytes[(GROUPS * i + group) * (TILE_BYTES + VECTOR) + line] = to_byte(sums[i]);
    }
};

__device__ inline void accumulate(int (&sums)[VECTOR], uint4 lanes, int weight) {
    const u32 words[] = {lanes.x, lanes.y, lanes.z, lanes.w};
#pragma unroll
    for (int i = 0; i < VECTOR; i++)
        sums[i] += weight * int(__byte_perm(words[i / 4], 0, 0x4440 + i % 4));
}

// Writes each row as aligned vectors, and the bytes before and after them one by one.
template <int TILE_BYTES>
__device__ inline void write_tile(const uint4* finished, Patch patch) {
    constexpr int VECTORS = TILE_BYTES / VECTOR;
    int row = threadIdx.x / VECTORS, vector = threadIdx.x % VECTORS;
    if (row >= patch.rows) return;
    const uint4* from = finished + row * (VECTORS + 1);
    u8* to = patch.row(row);

    int head = min(int(-u64(to) % VECTOR), patch.bytes);
    int whole = (patch.bytes - head) / VECTOR;
    if (vector < whole)
        reinterpret_cast<uint4*>(to + head)[vector] = realign(from[vector], from[vector + 1], head);
#pragma unroll 1
    for (int i = vector; i < patch.bytes - whole * VECTOR; i += VECTORS) {
        int at = i < head ? i : i + whole * VECTOR;
        to[at] = reinterpret_cast<const u8*>(from)[at];
    }
}

template <class Axis>
__device__ inline void resample_tile(const ResampleSpec& spec, u32 tile, const u8* tables,
                                     Workspace& shared) {
    constexpr bool HORIZONTAL = Axis::HORIZONTAL;
    const Image &source = spec.source, &result = spec.result;
    const u32 channels = source.channels;
    const u32 source_pitch = source.width * channels, result_pitch = result.width * channels;

    u32 across = (result_pitch + Axis::TILE_BYTES - 1) / Axis::TILE_BYTES;
    u32 down = u32(result.height + Axis::TILE_ROWS - 1) / Axis::TILE_ROWS;
    int plane = tile / across / down;
    int top = tile / across % down * Axis::TILE_ROWS, left = tile % across * Axis::TILE_BYTES;
    int rows = min(result.height - top, Axis::TILE_ROWS);
    int bytes = min(int(result_pitch) - left, Axis::TILE_BYTES);
    if (threadIdx.x == 0) {
        u8* corner =
            HORIZONTAL ? source.pixel<u8>(source.row(plane, top + spec.offset) * source.width)
                       : source.pixel<u8>(source.row(plane, 0) * source.width + spec.offset) + left;
        shared.source = {corner, source_pitch, rows, bytes};
        shared.source_end = source.pixel<u8>(source.pixels());
        shared.result = {result.data + result.row(plane, top) * result_pitch + left, result_pitch,
                         rows, bytes};
    }

    // This thread's taps are the source lines `next`, `next + stride` and so on, before `end`.
    int line = threadIdx.x / Axis::GROUPS, group = threadIdx.x % Axis::GROUPS;
    int stride = HORIZONTAL ? channels : 1, next = 0, end = 0;
    const int* weight = table<int>(tables, spec.weights);
    if (line < (HORIZONTAL ? bytes : rows)) {
        u32 position = (HORIZONTAL ? left : top) + line, output = position / stride;
        Span span = table<Span>(tables, spec.spans)[output];
        next = (spec.origin + span.first) * stride + position % stride;
        end = next + (span.count - 1) * stride + 1;
        weight += u64(output) * spec.weights_per_output;
        if (group == 0) atomicMin(&shared.first_line, next), atomicMax(&shared.end_line, end);
    }
    __syncthreads();

    int sums[VECTOR];
#pragma unroll
    for (int& sum : sums) sum = 1 << (WEIGHT_BITS - 1);

    // A strong reduction reads more lines than fit, and takes several rounds.
    constexpr int STAGED_LINES = STAGED_VECTORS / Axis::GROUPS;
    for (int first = shared.first_line;; first += STAGED_LINES) {
        int lines = min(shared.end_line - first, STAGED_LINES);
        Patch patch = shared.source;
        if (HORIZONTAL)
            patch.corner += first, patch.bytes = lines;
        else
            patch.corner = patch.row(first), patch.rows = lines;
        // Decided for the block, so that no branch keeps a thread's loads from overlapping.
        if (vector_fits(patch.row(patch.rows - 1) + patch.bytes, shared.source_end))
            Axis::stage(shared.staged, patch, [](const u8* at) { return load_vector(at); });
        else
            Axis::stage(shared.staged, patch,
                        [&](const u8* at) { return load_vector_before(at, shared.source_end); });
        __syncthreads();

#pragma unroll 2
        for (int stop = min(end, first + lines); next < stop; next += stride)
            accumulate(sums, shared.staged[Axis::slot(next - first) + group], __ldg(weight++));
        if (first + lines == shared.end_line) break;
        __syncthreads();
    }

    Axis::finish(shared.finished, line, group, sums);
    __syncthreads();
    write_tile<Axis::TILE_BYTES>(shared.finished, shared.result);
}

// Resamples one axis of uint8 images.
// Launch:  see batch.cuh; a tile is TILE_ROWS by TILE_BYTES of one plane of the result.
// Expects: int32 weights with WEIGHT_BITS of fraction; every span lies inside its image.
// Result:  integer sums, rounded half up and clamped. No byte outside the two images is touched.
extern "C" __global__ void __launch_bounds__(THREADS, 3)
resample_bytes(const int* first_tiles, const ResampleSpec* specs, int spec_count,
               const u8* tables) {
    __shared__ Workspace shared;
    if (threadIdx.x == 0) shared.first_line = 0x7fffffff, shared.end_line = 0;
    Tile tile = find_tile(first_tiles, spec_count);  // its barrier also publishes the line above
    const ResampleSpec& spec = specs[tile.spec];
    if (spec.horizontal)
        resample_tile<Horizontal>(spec, tile.index, tables, shared);
    else
        resample_tile<Vertical>(spec, tile.index, tables, shared);
}
