// The sample types, and how a float64 becomes each of them.
#pragma once
#include "batch.cuh"

enum SampleType { UINT8, UINT16, INT16, UINT32, INT32, FLOAT32, FLOAT64 };

template <class T>
constexpr bool IS_FLOAT = T(0.5) != T(0);
template <class T>
constexpr bool IS_SIGNED = T(-1) < T(0);
template <class T>
constexpr u64 HIGHEST = ~0ull >> (64 - 8 * sizeof(T) + IS_SIGNED<T>);

// Calls `run` with a value of the spec's sample type. A block has one spec, so no warp diverges.
template <class Run>
__device__ inline void with_sample_type(const Spec& spec, Run run) {
    switch (spec.sample_type) {
        case UINT8: return run(u8());
        case UINT16: return run((unsigned short)0);
        case INT16: return run(short());
        case UINT32: return run(u32());
        case INT32: return run(int());
        case FLOAT32: return run(float());
        case FLOAT64: return run(double());
    }
}

// Floats are cast; integers are rounded half away from zero and clamped.
template <class T>
__device__ inline T to_sample(double value) {
    if constexpr (IS_FLOAT<T>) {
        return T(value);
    } else {
        constexpr double high = HIGHEST<T>, low = IS_SIGNED<T> ? -high - 1 : 0;
        return T(clamp(value < 0 ? value - 0.5 : value + 0.5, low, high));
    }
}
