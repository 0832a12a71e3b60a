// Lets g++ compile plain CUDA kernels. No warp intrinsics, textures or inline PTX.
#include <math.h>
#include <string.h>

#include <tuple>

#include "runtime.h"

#define __global__
#define __device__
#define __launch_bounds__(...)
#define __shared__ static  // blocks run one at a time

struct alignas(16) uint4 {
    unsigned x, y, z, w;
};

template <class T>
T min(T a, T b) {
    return b < a ? b : a;
}
template <class T>
T max(T a, T b) {
    return a < b ? b : a;
}
template <class T>
T __ldg(const T* p) {
    return *p;
}

// Threads change over only at barriers, so these are atomic as they stand.
inline void atomicMin(int* p, int value) { *p = min(*p, value); }
inline void atomicMax(int* p, int value) { *p = max(*p, value); }
inline void atomicAdd(int* p, int value) { *p += value; }

inline void __syncthreads() { standin::barrier(false); }
inline int __syncthreads_count(int vote) { return standin::barrier(vote); }

inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned bits) {
    return ((unsigned long long)high << 32 | low) >> (bits & 31);
}
inline __attribute__((always_inline)) unsigned __byte_perm(unsigned a, unsigned b,
                                                           unsigned selector) {
    auto pick = [=](int i) {
        unsigned index = selector >> 4 * i & 7;
        return ((index < 4 ? a : b) >> 8 * (index % 4) & 255) << 8 * i;
    };
    return pick(0) | pick(1) | pick(2) | pick(3);
}

namespace standin {
template <class T>
size_t place_argument(size_t& end) {
    size_t at = (end + alignof(T) - 1) / alignof(T) * alignof(T);
    return end = at + sizeof(T), at;
}
template <class T>
T take_argument(const char* args, size_t& end) {
    T value;
    return memcpy(&value, args + place_argument<T>(end), sizeof value), value;
}
template <auto F, class... A>
Kernel describe(void (*)(A...)) {
    size_t size = 0;
    (place_argument<A>(size), ...);
    return {size, [](const char* args) {
                size_t end = 0;
                std::apply(F, std::tuple<A...>{take_argument<A>(args, end)...});
            }};
}
}  // namespace standin

#define STANDIN_KERNEL(name)                                        \
    extern "C" {                                                    \
    standin::Kernel standin_##name = standin::describe<name>(name); \
    }
