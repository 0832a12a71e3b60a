// Huffman codes, and the bits of a JPEG scan that they are read from.
#pragma once
#include "batch.cuh"

constexpr int QUICK_BITS = 10, LONGEST_CODE = 16;

// A code is its length * 256 + its symbol, or 0 if there is none.
struct alignas(16) Huffman {
    unsigned short quick[1 << QUICK_BITS];
    // For each length less 1: the first 16 bits that start with a longer code, and what a code of
    // that length is short of its symbol's index.
    u32 limits[LONGEST_CODE], offsets[LONGEST_CODE];
    u8 symbols[256];

    __device__ int search(u32 next_16_bits, int shortest, int longest) const {
        int length = shortest;
#pragma unroll
        for (int i = shortest; i <= longest; i++) length += next_16_bits >= limits[i - 1];
        if (length > longest) return 0;
        u32 index = (next_16_bits >> (16 - length)) + offsets[length - 1];
        return length * 256 + symbols[index % 256];
    }

    __device__ int find(u32 next_16_bits) const {
        int code = quick[next_16_bits >> (16 - QUICK_BITS)];
        return code ? code : search(next_16_bits, QUICK_BITS + 1, LONGEST_CODE);
    }
};

// One code and the number after it: so many zeros, then a coefficient of `size` bits.
struct Code {
    int zeros, size;
    int bits;  // of the code and the number together
    bool valid;

    __device__ bool ends_block() const { return size == 0 && zeros < 15; }
};

// Reads a scan up to `end`, before which each 0xFF is followed by a stuffed 0 or is a restart
// marker. It is always filled by the same rule, so two readers at the same bit soon are equal.
struct BitReader {
    u64 bits;  // the first is the highest
    int at, count;

    // Takes in at least 32 bits, unless a marker comes first.
    __device__ void fill(const u8* file, int end) {
        if (count >= 32) return;
        if (at % 4 == 0 && at + 4 <= end) {
            u32 word = __ldg(reinterpret_cast<const u32*>(file + at));
            bool has_ff = (~word - 0x01010101) & word & 0x80808080;
            if (!has_ff) {
                bits |= u64(__byte_perm(word, 0, 0x0123)) << (32 - count), count += 32, at += 4;
                return;
            }
        }
#pragma unroll 1
        while (count < 32 && at < end) {
            u64 byte = __ldg(file + at);
            if (byte == 0xFF && __ldg(file + at + 1) != 0) return;
            bits |= byte << (56 - count), count += 8;
            at += byte == 0xFF ? 2 : 1;
        }
    }

    __device__ Code peek(const Huffman& table) const {
        int code = table.find(bits >> 48);
        int length = code >> 8, zeros = code >> 4 & 15, size = code & 15;
        return {zeros, size, code ? length + size : LONGEST_CODE, code != 0};
    }

    // Moves past the code, and returns its number.
    __device__ int take(Code code) {
        int mask = (1 << code.size) - 1, raw = int(bits >> (64 - code.bits)) & mask;
        bits <<= code.bits, count -= code.bits;
        return raw > mask / 2 ? raw : raw - mask;
    }
};
