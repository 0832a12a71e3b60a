// Sixteen bytes at a time, from rows that start at any address.
#pragma once
#include "batch.cuh"

constexpr int VECTOR = 16;

// The 16 bytes that start `skew` bytes into `low` and run on into `high`.
__device__ inline uint4 realign(uint4 low, uint4 high, u32 skew) {
    // Selects, because indexing registers by a variable would move them to local memory.
    u32 a = low.x, b = low.y, c = low.z, d = low.w, e = high.x, f = high.y;
    if (skew & 8) a = c, b = d, c = e, d = f, e = high.z, f = high.w;
    if (skew & 4) a = b, b = c, c = d, d = e, e = f;
    u32 bits = 8 * (skew & 3);
    return {__funnelshift_r(a, b, bits), __funnelshift_r(b, c, bits), __funnelshift_r(c, d, bits),
            __funnelshift_r(d, e, bits)};
}

// Whether `load_vector(at)` stays before `end`.
__device__ inline bool vector_fits(const u8* at, const u8* end) { return at + 2 * VECTOR <= end; }

// Two aligned loads. The second is the next thread's first, so it costs no memory traffic.
__device__ inline uint4 load_vector(const u8* at) {
    u32 skew = u64(at) % VECTOR;
    const uint4* aligned = reinterpret_cast<const uint4*>(at - skew);
    return realign(__ldg(aligned), __ldg(aligned + 1), skew);
}

// Builds a vector from `next_byte()`, called 16 times.
template <class NextByte>
__device__ inline uint4 gather_vector(NextByte next_byte) {
    uint4 v = {};
#pragma unroll 1
    for (int i = 0; i < VECTOR; i++)
        v = {__funnelshift_r(v.x, v.y, 8), __funnelshift_r(v.y, v.z, 8),
             __funnelshift_r(v.z, v.w, 8), __funnelshift_r(v.w, next_byte(), 8)};
    return v;
}

// As `load_vector`, for the last bytes of an image: those from `end` on are 0, and are not read.
__device__ inline uint4 load_vector_before(const u8* at, const u8* end) {
    if (vector_fits(at, end)) return load_vector(at);
    return gather_vector([&]() -> u32 { return at < end ? __ldg(at++) : 0; });
}

// Byte i of word j changes places with byte j of word i.
__device__ inline uint4 transpose_bytes(u32 a, u32 b, u32 c, u32 d) {
    u32 ab_low = __byte_perm(a, b, 0x5140), ab_high = __byte_perm(a, b, 0x7362);
    u32 cd_low = __byte_perm(c, d, 0x5140), cd_high = __byte_perm(c, d, 0x7362);
    return {__byte_perm(ab_low, cd_low, 0x5410), __byte_perm(ab_low, cd_low, 0x7632),
            __byte_perm(ab_high, cd_high, 0x5410), __byte_perm(ab_high, cd_high, 0x7632)};
}
