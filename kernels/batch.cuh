// How one launch covers a batch of images of mixed sizes.
//
// A spec describes one pass over one image, which is cut into tiles of about equal work. The grid
// has one block of THREADS threads for each tile, and `first_tiles[j]` counts those before spec j.
// Specs name their weights, fills and other arrays by byte offsets into `tables`.
// imgbatch/backends/cuda/specs.py packs these structs and counts tiles by these constants;
// imgbatch/plan/passes.py fixes every bit of the results.
#pragma once

using u8 = unsigned char;
using u32 = unsigned int;
using u64 = unsigned long long;

constexpr int THREADS = 256;
constexpr int TILE_ITEMS = 4 * THREADS;

// Interleaved samples in unpadded rows, starting at a multiple of 16 bytes.
struct Image {
    u8* data;
    int planes, height, width, channels;

    __device__ u64 pixels() const { return u64(planes) * height * width; }
    __device__ u64 row(int plane, int y) const { return u64(plane) * height + y; }

    template <class T>
    __device__ T* pixel(u64 index) const {
        return reinterpret_cast<T*>(data) + index * channels;
    }
};

// The start of every spec. The two images never overlap.
struct Spec {
    Image source, result;
    u64 sample_type;
};

struct Tile {
    int spec, index;
};

// Every thread of the block must call this. Counting takes one coalesced load for THREADS specs,
// where a binary search would wait for eight loads in turn.
__device__ inline Tile find_tile(const int* first_tiles, int spec_count) {
    int started = 0;
    for (int base = 0; base < spec_count && started == base; base += THREADS) {
        int spec = base + threadIdx.x;
        started += __syncthreads_count(spec < spec_count && first_tiles[spec] <= int(blockIdx.x));
    }
    return {started - 1, int(blockIdx.x) - first_tiles[started - 1]};
}

// Visits this thread's share of a tile of TILE_ITEMS; neighbouring threads get neighbouring items.
template <class Visit>
__device__ inline void for_each_item(Tile tile, u64 item_count, Visit visit) {
    u64 first = u64(tile.index) * TILE_ITEMS;
    u64 end = min(first + TILE_ITEMS, item_count);
#pragma unroll 1
    for (u64 item = first + threadIdx.x; item < end; item += THREADS) visit(item);
}

struct Position {
    int plane, y, x;
};

__device__ inline Position locate(const Image& image, u64 pixel) {
    u64 row = pixel / u32(image.width);
    u64 plane = row / u32(image.height);
    return {int(plane), int(row - plane * image.height), int(pixel - row * image.width)};
}

template <class T>
__device__ inline const T* table(const u8* tables, u64 offset) {
    return reinterpret_cast<const T*>(tables + offset);
}

template <class T>
__device__ inline T clamp(T value, T low, T high) {
    return value < low ? low : value > high ? high : value;
}
