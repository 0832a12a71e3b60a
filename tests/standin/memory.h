// Device and pinned memory of the stand-in driver.
#pragma once
#include <cstddef>
#include <cstdint>

namespace standin {
enum class Memory { DEVICE, PINNED };

// Aligned to 256 bytes, as CUDA's are. 0 if that would put more than `limit` bytes in use.
uintptr_t allocate(Memory kind, size_t size, size_t limit);
bool release(Memory kind, uintptr_t address);
bool holds(Memory kind, uintptr_t address, size_t size);
size_t bytes_in_use(Memory kind);
}  // namespace standin
