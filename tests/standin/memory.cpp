// Hands out memory, and checks every load and store of a kernel against it, to the byte.
#include "memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <map>

#include "runtime.h"

namespace standin {
namespace {
struct Block {
    uintptr_t start, end;
    Memory kind;
};
// No address is used twice, so a stale pointer faults too.
constexpr size_t SPACE = size_t(1) << 42, GAP = 1 << 16, POISONED = 1 << 20;
uintptr_t space, used = GAP;
std::map<uintptr_t, Block> blocks;
Block recent[4];
unsigned misses;

const Block* block_holding(uintptr_t address, size_t size) {
    auto after = blocks.upper_bound(address);
    if (after == blocks.begin()) return nullptr;
    const Block& block = (--after)->second;
    return address + size <= block.end ? &block : nullptr;
}

void* map(uintptr_t at, size_t size, int protection) {
    return mmap((void*)at, size, protection,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (at ? MAP_FIXED : 0), -1, 0);
}

[[noreturn]] void refuse(const char* access, uintptr_t address, size_t size) {
    fprintf(stderr, "stand-in driver: %s access of %zu bytes at %#zx by thread %u of block %u\n",
            access, size, address, threadIdx.x, blockIdx.x);
    fault();
}

inline void check(uintptr_t address, size_t size) {
    if (address - space >= SPACE) return;  // a local variable, or shared memory
    for (const Block& block : recent)
        if (address >= block.start && address + size <= block.end) return;
    const Block* block = block_holding(address, size);
    if (!block) refuse("out-of-bounds", address, size);
    recent[misses++ % std::size(recent)] = *block;
}
}  // namespace

uintptr_t allocate(Memory kind, size_t size, size_t limit) {
    if (!space) space = uintptr_t(map(0, SPACE, PROT_NONE));
    if (bytes_in_use(kind) + size > limit || used + size + GAP > SPACE) return 0;
    uintptr_t start = space + used;
    if (map(start, size, PROT_READ | PROT_WRITE) == MAP_FAILED) return 0;
    memset((void*)start, 0xCD, std::min(size, POISONED));  // so that nothing relies on zeros
    used += (size / GAP + 2) * GAP;
    blocks[start] = {start, start + size, kind};
    return start;
}

bool release(Memory kind, uintptr_t address) {
    auto found = blocks.find(address);
    if (found == blocks.end() || found->second.kind != kind) return false;
    map(address, found->second.end - address, PROT_NONE);
    blocks.erase(found);
    std::fill(std::begin(recent), std::end(recent), Block{});
    return true;
}

bool holds(Memory kind, uintptr_t address, size_t size) {
    const Block* block = block_holding(address, size);
    return block && block->kind == kind;
}

size_t bytes_in_use(Memory kind) {
    size_t total = 0;
    for (auto& [start, block] : blocks) total += block.kind == kind ? block.end - start : 0;
    return total;
}
}  // namespace standin

// The compiler calls these under -fsanitize=kernel-address, alignment and bounds.
#define CHECK(size)                                                              \
    void __asan_load##size##_noabort(uintptr_t at) { standin::check(at, size); } \
    void __asan_store##size##_noabort(uintptr_t at) { standin::check(at, size); }
extern "C" {
CHECK(1) CHECK(2) CHECK(4) CHECK(8) CHECK(16)
void __asan_loadN_noabort(uintptr_t at, size_t size) { standin::check(at, size); }
void __asan_storeN_noabort(uintptr_t at, size_t size) { standin::check(at, size); }
void __asan_handle_no_return() {}
void __asan_before_dynamic_init(const char*) {}
void __asan_after_dynamic_init() {}
void __ubsan_handle_type_mismatch_v1(void*, uintptr_t at) { standin::refuse("misaligned", at, 0); }
void __ubsan_handle_out_of_bounds(void*, uintptr_t index) { standin::refuse("array", index, 0); }
}
