// How one launch covers a batch of images of mixed sizes.
//
// A job is one pass over one image, cut into tiles of about equal work. The grid has one block of
// THREADS threads for each tile of each job, and `first_tiles[j]` counts the tiles before job j.
// Jobs name their weights, fills and other arrays by byte offsets into `tables`.
// imgbatch/backends/cuda/jobs.py packs these structs and counts tiles by these constants;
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

// The start of every job. The two images never overlap.
struct Job {
    Image source, result;
    u64 sample_type;
};

struct Tile {
    int job, index;
};

// Every thread of the block must call this. Counting takes one coalesced load for THREADS jobs,
// where a binary search would wait for eight loads in turn.
__device__ inline Tile find_tile(const int* first_tiles, int job_count) {
    int started = 0;
    for (int base = 0; base < job_count && started == base; base += THREADS) {
        int job = base + threadIdx.x;
        started += __syncthreads_count(job < job_count && first_tiles[job] <= int(blockIdx.x));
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
