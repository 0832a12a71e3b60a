// Runs a kernel's threads as fibers: blocks one by one, and a block's threads in turn, each up to
// its next barrier. The order alternates, so a missing barrier gives wrong bytes.
#undef _FORTIFY_SOURCE  // it forbids a longjmp between stacks
#include <setjmp.h>
#include <ucontext.h>

#include "runtime.h"

Dim threadIdx, blockIdx, blockDim, gridDim;

namespace standin {
namespace {
struct Fiber {
    jmp_buf resume_at;
    bool started, busy;
    Dim index;
};
constexpr int MAX_THREADS = 1024;
Fiber fibers[MAX_THREADS], *running;
char stacks[MAX_THREADS][(32 << 10) + 64];  // an odd size spreads them over the cache
jmp_buf scheduler, abandon;
const Kernel* kernel;
const char* args;
int votes, tally;

// Unlike swapcontext, these jumps make no system call.
void pause() {
    if (!_setjmp(running->resume_at)) _longjmp(scheduler, 1);
}

void serve() {
    for (;; pause()) {
        kernel->run_thread(args);
        running->busy = false;
    }
}

void start(Fiber& fiber) {
    static ucontext_t context;
    fiber.started = true;
    getcontext(&context);
    context.uc_stack = {stacks[&fiber - fibers], 0, sizeof stacks[0]};
    makecontext(&context, serve, 0);
    setcontext(&context);
}

void resume(Fiber& fiber) {
    running = &fiber, threadIdx = fiber.index;
    if (_setjmp(scheduler)) return;
    if (!running->started) start(*running);
    _longjmp(running->resume_at, 1);
}

void run_block(unsigned threads, bool backwards) {
    for (unsigned i = 0; i < threads; i++) fibers[i].busy = true;
    for (bool waiting = true; waiting; tally = votes) {
        waiting = false, votes = 0;
        for (unsigned i = 0; i < threads; i++) {
            Fiber& fiber = fibers[backwards ? threads - 1 - i : i];
            if (fiber.busy) resume(fiber);
            waiting |= fiber.busy;
        }
    }
}

void run_blocks() {
    unsigned threads = blockDim.x * blockDim.y * blockDim.z;
    for (unsigned i = 0; i < threads; i++)
        fibers[i].index = {i % blockDim.x, i / blockDim.x % blockDim.y,
                           i / (blockDim.x * blockDim.y)};
    for (unsigned z = 0; z < gridDim.z; z++)
        for (unsigned y = 0; y < gridDim.y; y++)
            for (unsigned x = 0; x < gridDim.x; x++)
                blockIdx = {x, y, z}, run_block(threads, x % 2);
}
}  // namespace

bool run_grid(const Kernel& to_run, Dim grid, Dim block, const char* with_args) {
    kernel = &to_run, args = with_args, gridDim = grid, blockDim = block;
    if (_setjmp(abandon)) {
        for (Fiber& fiber : fibers) fiber.started = false;
        return false;
    }
    run_blocks();
    return true;
}

int barrier(bool vote) {
    votes += vote;
    pause();
    return tally;
}

void fault() { _longjmp(abandon, 1); }
}  // namespace standin
