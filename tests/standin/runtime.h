// What the stand-in driver and a kernel compiled for the CPU know about each other.
#pragma once
#include <cstddef>

struct Dim {
    unsigned x, y, z;
};
extern Dim threadIdx, blockIdx, blockDim, gridDim;

namespace standin {
struct Kernel {
    size_t args_size;
    void (*run_thread)(const char* args);
};

// Runs a whole grid. False if a thread called `fault`.
bool run_grid(const Kernel& kernel, Dim grid, Dim block, const char* args);

// Waits for the block's other threads, and returns how many of them all voted.
int barrier(bool vote);

// Abandons the running kernel.
[[noreturn]] void fault();
}  // namespace standin
