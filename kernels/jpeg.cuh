// Decodes baseline JPEGs to libjpeg-turbo's exact pixels, or says that it is in doubt.
//
// Six launches serve a whole batch, each as batch.cuh describes:
//   jpeg_scan.cu    prepare_scans, guess_pieces, join_pieces, index_blocks: where each block starts
//   jpeg_pixels.cu  decode_blocks, convert_colors: the planes, and then the picture
// A *block* is 8x8 samples here, a *unit* the blocks of all components at one place (an MCU), and
// a block of threads is called a tile.
//
// Doubt is no proof of damage: the host decodes that file, and judges it. So the kernels accept
// only what libjpeg-turbo decodes without a warning, and alike on every processor.
// imgbatch/backends/cuda/jpeg_specs.py packs JpegSpec, and sizes the arrays by these structs.
#pragma once
#include "huffman.cuh"

constexpr int PIECE_BYTES = 128;  // of the scan, for each thread
constexpr int COMPONENTS = 3, COEFFICIENTS = 64;

struct Codebook {
    Huffman dc[COMPONENTS], ac[COMPONENTS];
    unsigned short steps[COMPONENTS][COEFFICIENTS];  // of quantisation, in zigzag order
};

// A place in a scan.
struct Cursor {
    BitReader reader;
    int block, coefficient;  // within the unit, and within the block

    __device__ bool operator!=(const Cursor& other) const {
        return reader.bits != other.reader.bits || reader.at != other.reader.at ||
               reader.count != other.reader.count || block != other.block ||
               coefficient != other.coefficient;
    }
};

// What a stretch of a scan holds.
struct Tally {
    u32 blocks, markers;
    u32 dc[COMPONENTS];  // the sums of the differences since the last marker; they may wrap

    __device__ Tally then(Tally later) const {
        for (int c = 0; c < COMPONENTS; c++) later.dc[c] += later.markers ? 0 : dc[c];
        later.blocks += blocks, later.markers += markers;
        return later;
    }
};

struct Piece {
    Cursor beginning, ending;
    Tally tally;  // its own; after join_pieces, that of the tile's earlier pieces
};

struct TileOfPieces {
    Cursor ending;  // as guess_pieces left it
    Tally tally;
};

// A BitReader at a block's first AC code, and the block's DC coefficient.
struct alignas(16) BlockStart {
    u64 bits;
    int at;
    short count, dc;
};

static_assert(sizeof(Codebook) == 14976 && sizeof(Piece) == 72 && sizeof(TileOfPieces) == 48);

// How many blocks of one component a unit holds.
struct Sampling {
    int across, down;

    __device__ int blocks() const { return across * down; }
};

struct JpegSpec {
    const u8* file;  // starts at a multiple of 16, like `pixels` and the arrays after it
    u8 *verdict, *pixels;
    Codebook* codebook;
    Piece* pieces;
    TileOfPieces* tiles;
    BlockStart* blocks;
    u8* planes;  // one a component, each of whole units
    int width, height, channels;
    int units_across, units_down;
    Sampling luma, chroma;         // each factor is 1 or 2; a grey file's chroma is 0 by 0
    int restart_units;             // between markers: all of them, if there is no restart
    int huffman[2 * COMPONENTS];   // in the file: DC tables, then AC; each 16 counts, then symbols
    int quantisation[COMPONENTS];  // in the file: a byte with the precision, then the steps
    int start;                     // of the scan's data
    int last_marker;               // where the file's last two bytes lie
    int end;                       // of the scan's data: `last_marker`, until an earlier is found
    int doubted;

    __device__ int unit_blocks() const { return luma.blocks() + 2 * chroma.blocks(); }
    __device__ int units() const { return units_across * units_down; }
    __device__ int block_count() const { return units() * unit_blocks(); }
    __device__ Sampling sampling(int component) const { return component ? chroma : luma; }

    // Of a unit's blocks, those before a component's.
    __device__ int blocks_before(int component) const {
        return component ? luma.blocks() + (component - 1) * chroma.blocks() : 0;
    }
    __device__ u8* plane(int component) const {
        return planes + u64(units()) * blocks_before(component) * COEFFICIENTS;
    }
    __device__ u32 pitch(int component) const {
        return units_across * sampling(component).across * 8;
    }
};

__device__ inline void doubt(JpegSpec& spec) { atomicMax(&spec.doubted, 1); }

// Every thread of the tile must call this, and then wait at a barrier.
template <class T>
__device__ inline void copy_together(T& to, const T& from) {
    static_assert(sizeof(T) % sizeof(uint4) == 0);
    for (int i = threadIdx.x; i < int(sizeof(T) / sizeof(uint4)); i += THREADS)
        reinterpret_cast<uint4*>(&to)[i] = reinterpret_cast<const uint4*>(&from)[i];
}
