// A stand-in libcuda.so.1 for tests: host memory is device memory and kernels run on the CPU.
// Asynchronous work runs as LATE as CUDA allows, so a missing synchronisation gives wrong bytes.
//
// Environment variables, read at each call:
//   STANDIN_INIT_ERROR      what cuInit returns: 100 is "no device", 34 "stub library"
//   STANDIN_DEVICE_BYTES    how much device memory there is; STANDIN_PINNED_BYTES likewise
//   STANDIN_FAIL_AT_LAUNCH  this launch of the process, from 1, fails once it runs, for good
//   STANDIN_FLIP_FROM       from this download of the process on, each has its first byte changed
//   STANDIN_CAPABILITY      the card's compute capability, as 90
//   STANDIN_OLD_DRIVER      the driver's CUDA version, as 12040; it then loads no module
//   STANDIN_EXCLUSIVE       a file: only the process that has it locked may have a context
#include <cuda.h>
#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "memory.h"
#include "runtime.h"

using standin::holds;
using standin::Memory;

struct CUstream_st {
    bool blocking = true;
    size_t queued = 0, done = 0;
    std::deque<std::function<void()>> work;
    void push(std::function<void()> f) { work.push_back(std::move(f)), queued++; }
    void run_to(size_t n) {
        for (; done < n; done++) {
            work.front()();
            work.pop_front();
        }
    }
};
struct CUevent_st {
    CUstream stream = nullptr;
    size_t at = 0;
    double seconds = 0;
};

namespace {
std::mutex lock;
pid_t owner;
int retained, exclusive_lock = -1;
CUresult sticky;
CUstream_st legacy;
std::deque<CUstream_st> streams;  // never shrinks: events may outlive their stream
std::map<std::string, size_t> counts;
thread_local int pushed;
const CUcontext CONTEXT = reinterpret_cast<CUcontext>(1);

size_t setting(const char* name, size_t otherwise) {
    const char* text = getenv(name);
    return text ? strtoull(text, nullptr, 10) : otherwise;
}
size_t capacity(Memory kind) {
    return setting(kind == Memory::DEVICE ? "STANDIN_DEVICE_BYTES" : "STANDIN_PINNED_BYTES",
                   16ull << 30);
}
bool device_sees(CUdeviceptr p, size_t n) {
    return holds(Memory::DEVICE, p, n) || holds(Memory::PINNED, p, n);
}
double now(clockid_t clock = CLOCK_MONOTONIC) {
    timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

void after(CUstream s, CUstream other) {
    s->push([=, at = other->queued] { other->run_to(at); });
}
void finish(CUstream s) { s->run_to(s->queued); }
void finish_all() {
    for (auto& s : streams) finish(&s);
    finish(&legacy);
}
// The default stream and the blocking streams wait for each other.
CUstream enqueue(CUstream s, std::function<void()> f) {
    if (!s) {
        s = &legacy;
        for (auto& other : streams)
            if (other.blocking) after(s, &other);
    } else if (s->blocking) {
        after(s, &legacy);
    }
    s->push([f] {
        double start = now(CLOCK_THREAD_CPUTIME_ID);
        if (!sticky) f();
        counts["device_nanoseconds"] += (now(CLOCK_THREAD_CPUTIME_ID) - start) * 1e9;
    });
    return s;
}

CUresult allocate(Memory kind, void* out, size_t n) {
    if (!n) return CUDA_ERROR_INVALID_VALUE;
    if (!(*(uintptr_t*)out = standin::allocate(kind, n, capacity(kind))))
        return CUDA_ERROR_OUT_OF_MEMORY;
    counts["allocations"]++;
    return CUDA_SUCCESS;
}
CUresult free_memory(Memory kind, uintptr_t p) {
    finish_all();
    return standin::release(kind, p) ? sticky : CUDA_ERROR_INVALID_VALUE;
}
}  // namespace

// A running total, or for "device_bytes", "pinned_bytes" and "queued" the present amount.
extern "C" size_t standin_count(const char* name) {
    std::lock_guard guard(lock);
    counts["device_bytes"] = bytes_in_use(Memory::DEVICE);
    counts["pinned_bytes"] = bytes_in_use(Memory::PINNED);
    counts["queued"] = 0;
    for (auto& s : streams) counts["queued"] += s.queued - s.done;
    return counts[name];
}

#define REQUIRE(ok, error) \
    if (!(ok)) return CUDA_ERROR_##error
#define INITIALISED              \
    std::lock_guard guard(lock); \
    REQUIRE(owner == getpid(), NOT_INITIALIZED)
#define CURRENT                       \
    INITIALISED;                      \
    counts["calls"]++;                \
    REQUIRE(pushed, INVALID_CONTEXT); \
    if (sticky) return sticky
#define OK return CUDA_SUCCESS

CUresult cuInit(unsigned) {
    if (size_t error = setting("STANDIN_INIT_ERROR", 0)) return CUresult(error);
    REQUIRE(!owner || owner == getpid(), NOT_INITIALIZED);  // a forked child
    owner = getpid();
    OK;
}
CUresult cuGetErrorString(CUresult e, const char** text) {
    static thread_local std::string s;
    *text = (s = "stand-in error " + std::to_string(e)).c_str();
    OK;
}
// Differs with the stand-in's sources, which keeps cached kernels apart, also from real ones.
CUresult cuDriverGetVersion(int* v) {
    *v = setting("STANDIN_OLD_DRIVER", STANDIN_VERSION);
    OK;
}
CUresult cuDeviceGetCount(int* n) {
    INITIALISED;
    *n = 1;
    OK;
}
CUresult cuDeviceGet(CUdevice* d, int i) {
    INITIALISED;
    REQUIRE(!i, INVALID_DEVICE);
    *d = 0;
    OK;
}
CUresult cuDeviceGetName(char* s, int n, CUdevice) {
    strncpy(s, "CPU stand-in", n);
    OK;
}
CUresult cuDeviceTotalMem(size_t* n, CUdevice) {
    *n = capacity(Memory::DEVICE);
    OK;
}
CUresult cuDeviceComputeCapability(int* major, int* minor, CUdevice) {
    size_t capability = setting("STANDIN_CAPABILITY", 90);
    *major = capability / 10, *minor = capability % 10;
    OK;
}
CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice) {
    REQUIRE(attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_MODE, NOT_SUPPORTED);
    bool exclusive = getenv("STANDIN_EXCLUSIVE");
    *value = exclusive ? CU_COMPUTEMODE_EXCLUSIVE_PROCESS : CU_COMPUTEMODE_DEFAULT;
    OK;
}
CUresult cuDevicePrimaryCtxRetain(CUcontext* c, CUdevice) {
    INITIALISED;
    if (const char* path = getenv("STANDIN_EXCLUSIVE")) {
        if (exclusive_lock < 0) exclusive_lock = open(path, O_CREAT | O_RDWR | O_CLOEXEC, 0600);
        REQUIRE(!flock(exclusive_lock, LOCK_EX | LOCK_NB), DEVICE_UNAVAILABLE);
    }
    retained++, *c = CONTEXT;
    OK;
}
CUresult cuDevicePrimaryCtxRelease(CUdevice) {
    INITIALISED;
    if (!--retained) finish_all(), sticky = CUDA_SUCCESS, flock(exclusive_lock, LOCK_UN);
    OK;
}
CUresult cuCtxPushCurrent(CUcontext) {
    INITIALISED;
    pushed++;
    OK;
}
CUresult cuCtxPopCurrent(CUcontext* c) {
    INITIALISED;
    REQUIRE(pushed, INVALID_CONTEXT);
    pushed--, *c = CONTEXT;
    OK;
}
CUresult cuCtxDetach(CUcontext c) { return cuCtxPopCurrent(&c); }  // a collected Context calls it
CUresult cuCtxGetDevice(CUdevice* d) {
    CURRENT;
    *d = 0;
    OK;
}
CUresult cuCtxSynchronize() {
    CURRENT;
    finish_all();
    return sticky;
}

CUresult cuMemGetInfo(size_t* free, size_t* total) {
    CURRENT;
    *total = capacity(Memory::DEVICE);
    *free = *total - std::min(*total, bytes_in_use(Memory::DEVICE));
    OK;
}
CUresult cuMemAlloc(CUdeviceptr* p, size_t n) {
    CURRENT;
    return allocate(Memory::DEVICE, p, n);
}
CUresult cuMemFree(CUdeviceptr p) {
    CURRENT;
    return free_memory(Memory::DEVICE, p);
}
CUresult cuMemHostAlloc(void** p, size_t n, unsigned) {
    CURRENT;
    return allocate(Memory::PINNED, p, n);
}
CUresult cuMemFreeHost(void* p) {
    CURRENT;
    return free_memory(Memory::PINNED, uintptr_t(p));
}
CUresult cuMemHostGetDevicePointer(CUdeviceptr* d, void* p, unsigned) {
    CURRENT;
    REQUIRE(holds(Memory::PINNED, *d = uintptr_t(p), 1), INVALID_VALUE);
    OK;
}
CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t n, CUstream s) {
    CURRENT;
    REQUIRE(device_sees(to, n), INVALID_VALUE);
    counts["uploaded_bytes"] += n;
    if (holds(Memory::PINNED, uintptr_t(from), n)) {
        enqueue(s, [=] { memcpy((void*)to, from, n); });
    } else {  // pageable memory is read before the call returns
        counts["pageable_copies"]++;
        enqueue(s, [=, staged = std::string((const char*)from, n)] {
            memcpy((void*)to, staged.data(), n);
        });
    }
    OK;
}
CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t n, CUstream s) {
    CURRENT;
    REQUIRE(device_sees(from, n), INVALID_VALUE);
    counts["downloaded_bytes"] += n;
    s = enqueue(s, [=, flip = ++counts["downloads"] >= setting("STANDIN_FLIP_FROM", -1)] {
        *(char*)memcpy(to, (void*)from, n) ^= flip;
    });
    if (!holds(Memory::PINNED, uintptr_t(to), n)) counts["pageable_copies"]++, finish(s);
    return sticky;
}
CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t n, CUstream s) {
    CURRENT;
    REQUIRE(device_sees(to, n) && device_sees(from, n), INVALID_VALUE);
    enqueue(s, [=] { memcpy((void*)to, (void*)from, n); });
    OK;
}
CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, size_t n) {
    CUresult e = cuMemcpyHtoDAsync(to, from, n, nullptr);
    return e ? e : cuStreamSynchronize(nullptr);
}
CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, size_t n) {
    CUresult e = cuMemcpyDtoHAsync(to, from, n, nullptr);
    return e ? e : cuStreamSynchronize(nullptr);
}

CUresult cuStreamCreate(CUstream* s, unsigned flags) {
    CURRENT;
    (*s = &streams.emplace_back())->blocking = !(flags & CU_STREAM_NON_BLOCKING);
    OK;
}
CUresult cuStreamDestroy(CUstream) {
    CURRENT;
    OK;
}
CUresult cuStreamSynchronize(CUstream s) {
    CURRENT;
    finish(enqueue(s, [] {}));
    return sticky;
}
CUresult cuEventCreate(CUevent* e, unsigned) {
    CURRENT;
    *e = new CUevent_st;
    OK;
}
CUresult cuEventDestroy(CUevent) {
    CURRENT;
    OK;
}  // not deleted: queued work may still stamp it
CUresult cuEventRecord(CUevent e, CUstream s) {
    CURRENT;
    e->stream = enqueue(s, [=] { e->seconds = now(); });
    e->at = e->stream->queued;
    OK;
}
CUresult cuEventSynchronize(CUevent e) {
    CURRENT;
    counts["waits"]++;
    if (e->stream) e->stream->run_to(e->at);
    return sticky;
}
CUresult cuEventElapsedTime(float* ms, CUevent start, CUevent end) {
    CURRENT;
    REQUIRE(end->stream, INVALID_HANDLE);
    REQUIRE(end->stream->done >= end->at, NOT_READY);
    *ms = (end->seconds - start->seconds) * 1e3;
    OK;
}

// The "cubin" is a host shared object, made by the stand-in nvcc.
CUresult cuModuleLoadDataEx(CUmodule* m, const void* image, unsigned n, CUjit_option* keys,
                            void** values) {
    CURRENT;
    for (unsigned i = 0; i < n; i++)  // PyCUDA reads the logs' lengths back
        if (keys[i] == CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES ||
            keys[i] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES)
            values[i] = nullptr;
    REQUIRE(!getenv("STANDIN_OLD_DRIVER"), INVALID_IMAGE);
    auto* elf = (const Elf64_Ehdr*)image;
    REQUIRE(!memcmp(image, ELFMAG, SELFMAG) && elf->e_machine != EM_CUDA, INVALID_IMAGE);
    std::string code((const char*)image, elf->e_shoff + elf->e_shnum * elf->e_shentsize);
    static std::map<std::string, void*> loaded;
    if (!loaded[code]) {
        int fd = memfd_create("kernels",
                              MFD_CLOEXEC);  // left open: dlopen tells libraries apart by path
        REQUIRE(write(fd, code.data(), code.size()) > 0, INVALID_IMAGE);
        loaded[code] = dlopen(("/proc/self/fd/" + std::to_string(fd)).c_str(), RTLD_NOW);
    }
    REQUIRE(*m = (CUmodule)loaded[code], INVALID_IMAGE);
    OK;
}
CUresult cuModuleUnload(CUmodule) {
    CURRENT;
    OK;
}
CUresult cuModuleGetFunction(CUfunction* f, CUmodule m, const char* name) {
    CURRENT;
    REQUIRE(dlsym(m, name), NOT_FOUND);  // not there if its name was mangled
    REQUIRE(*f = (CUfunction)dlsym(m, (std::string("standin_") + name).c_str()), NOT_FOUND);
    OK;
}
CUresult cuFuncSetBlockShape(CUfunction, int, int, int) {
    CURRENT;
    OK;
}  // PyCUDA calls it on each launch
CUresult cuLaunchKernel(CUfunction f, unsigned gx, unsigned gy, unsigned gz, unsigned bx,
                        unsigned by, unsigned bz, unsigned shared, CUstream s, void**,
                        void** extra) {
    CURRENT;
    auto* kernel = (const standin::Kernel*)f;
    std::string args((const char*)extra[1], *(size_t*)extra[3]);
    REQUIRE(gx && gy && gz && gy < 65536 && gz < 65536, INVALID_VALUE);
    REQUIRE(bx && by && bz && bz <= 64 && 1ull * bx * by * bz <= 1024, INVALID_VALUE);
    REQUIRE(args.size() == kernel->args_size, INVALID_VALUE);
    REQUIRE(!shared, NOT_SUPPORTED);
    bool doomed = ++counts["launches"] == setting("STANDIN_FAIL_AT_LAUNCH", 0);
    enqueue(s, [=] {
        if (doomed || !run_grid(*kernel, {gx, gy, gz}, {bx, by, bz}, args.data()))
            sticky = CUDA_ERROR_ILLEGAL_ADDRESS;
    });
    OK;
}
