// From blocks to pixels, with libjpeg-turbo's arithmetic: its accurate integer inverse DCT, its
// "fancy" upsampling, and its fixed-point colour conversion.
#include "jpeg.cuh"

constexpr int DCT_BITS = 13, EXTRA_BITS = 2;  // of the constants, and of the values between passes
// libjpeg-turbo's vector code adds two inputs of a pass in 16 bits, and its plain code wraps
// samples beyond 10 bits. No encoder comes near either.
constexpr int INPUT_LIMIT = 1 << 14, SAMPLE_LIMIT = 1 << 9;

// Whether every value lay in -LIMIT to LIMIT - 1, a power of two.
template <int LIMIT>
struct Range {
    u32 seen = 0;

    __device__ int note(int value) { return seen |= value + LIMIT, value; }
    __device__ bool held() const { return seen < 2 * LIMIT; }
};

constexpr __device__ int fixed(double value, int bits) { return int(value * (1 << bits) + 0.5); }

// One pass of Loeffler, Ligtenberg and Moschytz's inverse DCT, in place, over 8 values.
template <int STRIDE, int SHIFT, class Limit>
__device__ inline void inverse_dct(int* values, Limit& range) {
    auto in = [&](int i) { return values[i * STRIDE]; };
    auto times = [](int value, double factor) { return value * fixed(factor, DCT_BITS); };

    int turned = times(in(2) + in(6), 0.541196100);
    int outer = turned + times(in(2), 0.765366865), inner = turned - times(in(6), 1.847759065);
    int sum = (in(0) + in(4)) * (1 << DCT_BITS), difference = (in(0) - in(4)) * (1 << DCT_BITS);
    const int even[] = {sum + outer, difference + inner, difference - inner, sum - outer};

    int all = times(in(1) + in(3) + in(5) + in(7), 1.175875602);
    int of_17 = times(in(1) + in(7), 0.899976223), of_35 = times(in(3) + in(5), 2.562915447);
    int of_15 = all - times(in(1) + in(5), 0.390180644);
    int of_37 = all - times(in(3) + in(7), 1.961570560);
    const int odd[] = {
        times(in(1), 1.501321110) - of_17 + of_15,
        times(in(3), 3.072711026) - of_35 + of_37,
        times(in(5), 2.053119869) - of_35 + of_15,
        times(in(7), 0.298631336) - of_17 + of_37,
    };
#pragma unroll
    for (int i = 0; i < 4; i++) {
        constexpr int HALF = 1 << (SHIFT - 1);
        values[i * STRIDE] = range.note((even[i] + odd[i] + HALF) >> SHIFT);
        values[(7 - i) * STRIDE] = range.note((even[i] - odd[i] + HALF) >> SHIFT);
    }
}

// Where the coefficient of a row and column comes in a scan, which runs to and fro on diagonals.
constexpr __device__ int zigzag(int row, int column) {
    bool far_half = row + column > 7;  // it mirrors the near half
    if (far_half) row = 7 - row, column = 7 - column;
    int diagonal = row + column;
    int position = diagonal * (diagonal + 1) / 2 + (diagonal % 2 ? row : column);
    return far_half ? COEFFICIENTS - 1 - position : position;
}

__device__ inline u32 pack_bytes(int a, int b, int c, int d) {
    auto byte = [](int value) -> u32 { return min(max(value, 0), 255); };
    return byte(a) | byte(b) << 8 | byte(c) << 16 | byte(d) << 24;
}

// Reads each block's AC codes, and transforms it.
// Launch:  see jpeg.cuh; a thread takes one block, in the order of the planes.
// Result:  the planes, or doubt. Nothing, for a spec that was in doubt already.
extern "C" __global__ void __launch_bounds__(THREADS, 2)
decode_blocks(const int* first_tiles, JpegSpec* specs, int spec_count, const u8*) {
    __shared__ Huffman ac[COMPONENTS];
    __shared__ short coefficients[COEFFICIENTS][THREADS];  // so that no register is indexed
    Tile tile = find_tile(first_tiles, spec_count);
    JpegSpec& spec = specs[tile.spec];
    copy_together(ac, spec.codebook->ac);
    const int thread = threadIdx.x, units = spec.units();
    int block = tile.index * THREADS + thread;
    if (__syncthreads_count(spec.doubted) || block >= spec.block_count()) return;

    int component = 0;
    for (int c = 1; c < COMPONENTS; c++) component += block >= units * spec.blocks_before(c);
    auto [across, down] = spec.sampling(component);
    block -= units * spec.blocks_before(component);
    int y = block / (spec.units_across * across), x = block % (spec.units_across * across);
    int unit = y / down * spec.units_across + x / across;
    int in_unit = spec.blocks_before(component) + y % down * across + x % across;
    BlockStart start = spec.blocks[unit * spec.unit_blocks() + in_unit];

#pragma unroll
    for (int k = 0; k < COEFFICIENTS; k++) coefficients[k][thread] = k ? 0 : start.dc;
    BitReader reader = {start.bits, start.at, start.count};
    const u8* file = spec.file;
    for (int k = 1, end = spec.end; k < COEFFICIENTS; k++) {
        reader.fill(file, end);
        Code code = reader.peek(ac[component]);
        k += code.zeros;
        if (code.ends_block() || k >= COEFFICIENTS) break;
        coefficients[k][thread] = reader.take(code);
    }

    Range<INPUT_LIMIT> inputs;
    Range<SAMPLE_LIMIT> samples;
    const unsigned short* steps = spec.codebook->steps[component];
    int values[COEFFICIENTS];
#pragma unroll
    for (int i = 0; i < COEFFICIENTS; i++) {
        int k = zigzag(i / 8, i % 8);
        values[i] = inputs.note(coefficients[k][thread] * __ldg(steps + k));
    }
#pragma unroll
    for (int column = 0; column < 8; column++)
        inverse_dct<8, DCT_BITS - EXTRA_BITS>(values + column, inputs);
    const u32 pitch = spec.pitch(component);
    u8* corner = spec.plane(component) + u64(8 * y) * pitch + 8 * x;
#pragma unroll
    for (int row = 0; row < 8; row++) {
        int* v = values + 8 * row;
        inverse_dct<1, DCT_BITS + EXTRA_BITS + 3>(v, samples);
        u64 left = pack_bytes(v[0] + 128, v[1] + 128, v[2] + 128, v[3] + 128);
        u64 right = pack_bytes(v[4] + 128, v[5] + 128, v[6] + 128, v[7] + 128);
        *reinterpret_cast<u64*>(corner + row * pitch) = left | right << 32;
    }
    if (!inputs.held() || !samples.held()) doubt(spec);
}

// Chroma that may have half the picture's columns or rows.
struct Chroma {
    u32 pitch;
    bool half_width, half_height;
    int last_x, last_y;

    __device__ explicit Chroma(const JpegSpec& spec)
        : pitch(spec.pitch(1)),
          half_width(spec.luma.across > spec.chroma.across),
          half_height(spec.luma.down > spec.chroma.down),
          last_x((spec.width - 1) >> half_width),
          last_y((spec.height - 1) >> half_height) {}

    // A halved axis takes 3/4 of the nearest sample and 1/4 of the next. The rounding alternates.
    __device__ int at(const u8* plane, int x, int y) const {
        int near_x = x >> half_width, near_y = y >> half_height;
        auto sample = [&](int x, int y) -> int { return __ldg(plane + u64(y) * pitch + x); };
        auto far = [](int near, int odd, int last) { return clamp(near + 2 * odd - 1, 0, last); };
        int near = sample(near_x, near_y);
        bool smoothed = half_width ? last_x >= 2 : half_height;  // never a narrow picture
        if (!smoothed) return near;
        int far_x = far(near_x, x & 1, last_x), far_y = far(near_y, y & 1, last_y);
        if (!half_height) return (3 * near + sample(far_x, near_y) + 1 + (x & 1)) >> 2;
        int near_column = 3 * near + sample(near_x, far_y);
        if (!half_width) return (near_column + 1 + (y & 1)) >> 2;
        int far_column = 3 * sample(far_x, near_y) + sample(far_x, far_y);
        return (3 * near_column + far_column + 8 - (x & 1)) >> 4;
    }
};

constexpr int PIXELS_PER_ITEM = 4;  // which fill whole words, grey or RGB

// Launch:  see batch.cuh; an item is PIXELS_PER_ITEM pixels of the picture, taken as one long row.
// Expects: room for the picture's last item to be whole.
// Result:  a verdict of 1 and grey or RGB pixels, or else a verdict of 0.
extern "C" __global__ void __launch_bounds__(THREADS)
convert_colors(const int* first_tiles, const JpegSpec* specs, int spec_count, const u8*) {
    Tile tile = find_tile(first_tiles, spec_count);
    const JpegSpec& spec = specs[tile.spec];
    if (tile.index == 0 && threadIdx.x == 0) *spec.verdict = !spec.doubted;
    if (spec.doubted) return;
    const Chroma chroma(spec);
    const u8 *lumas = spec.plane(0), *blues = spec.plane(1), *reds = spec.plane(2);
    const u32 width = spec.width, height = spec.height, pitch = spec.pitch(0);
    const bool grey = spec.channels == 1;
    u32* words = reinterpret_cast<u32*>(spec.pixels);

    u64 items = (u64(width) * height + PIXELS_PER_ITEM - 1) / PIXELS_PER_ITEM;
    for_each_item(tile, items, [&](u64 item) {
        u32 y = u32(item * PIXELS_PER_ITEM) / width, x = u32(item * PIXELS_PER_ITEM) % width;
        int r[PIXELS_PER_ITEM], g[PIXELS_PER_ITEM], b[PIXELS_PER_ITEM];
#pragma unroll
        for (int i = 0; i < PIXELS_PER_ITEM; i++) {
            r[i] = g[i] = b[i] = __ldg(lumas + u64(y) * pitch + x);
            if (!grey) {
                constexpr int BITS = 16, HALF = 1 << (BITS - 1);
                int cb = chroma.at(blues, x, y) - 128, cr = chroma.at(reds, x, y) - 128;
                r[i] += (fixed(1.40200, BITS) * cr + HALF) >> BITS;
                g[i] += (HALF - fixed(0.34414, BITS) * cb - fixed(0.71414, BITS) * cr) >> BITS;
                b[i] += (fixed(1.77200, BITS) * cb + HALF) >> BITS;
            }
            if (++x == width) x = 0, y = min(y + 1, height - 1);
        }
        if (grey) {
            words[item] = pack_bytes(g[0], g[1], g[2], g[3]);
        } else {
            words[3 * item] = pack_bytes(r[0], g[0], b[0], r[1]);
            words[3 * item + 1] = pack_bytes(g[1], b[1], r[2], g[2]);
            words[3 * item + 2] = pack_bytes(b[2], r[3], g[3], b[3]);
        }
    });
}
