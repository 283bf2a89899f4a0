// What the tests need of a GPU. Without nvcc, one host thread plays each of a grid's threads in
// turn, as a warp of one lane. That is a legal order, since no schedule waits.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#define REQUIRE(condition, ...)                                         \
    do {                                                                \
        if (!(condition)) {                                             \
            printf("%s:%d: failed: %s\n", __FILE__, __LINE__, #condition); \
            printf(__VA_ARGS__);                                        \
            exit(1);                                                    \
        }                                                               \
    } while (0)

#ifdef __CUDACC__
#include <onward/dispatch.cuh>

inline void check(cudaError_t error) { REQUIRE(!error, "%s\n", cudaGetErrorString(error)); }

template <class Kernel, class... Arguments>
void run(Kernel kernel, dim3 grid, dim3 block, Arguments... arguments) {
    onward::Launcher launcher;
    onward::Status status = launcher.launch(kernel, {grid, block}, arguments...);
    REQUIRE(status, "%s\n", status.message().c_str());
    check(cudaDeviceSynchronize());
}

inline void* allocate(size_t bytes) {
    void* memory;
    check(cudaMalloc(&memory, bytes));
    check(cudaMemset(memory, 0, bytes));
    return memory;
}
inline void release(void* memory) { check(cudaFree(memory)); }
inline void copy(void* to, const void* from, size_t bytes) {
    check(cudaMemcpy(to, from, bytes, cudaMemcpyDefault));
}

#else
#define __host__
#define __device__
#define __global__
#define __shared__ static

struct dim3 {
    unsigned x, y, z;
    dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
};
inline dim3 gridDim, blockDim, blockIdx, threadIdx;
inline unsigned own_lane;

inline unsigned __activemask() { return own_lane; }
inline unsigned __match_any_sync(unsigned, unsigned long long) { return own_lane; }
inline unsigned __ballot_sync(unsigned, bool vote) { return vote ? own_lane : 0; }
inline bool __any_sync(unsigned, bool vote) { return vote; }
inline unsigned long long __shfl_sync(unsigned, unsigned long long value, int) { return value; }
inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline int __ffs(unsigned bits) { return __builtin_ffs(bits); }
inline void __syncwarp(unsigned) {}
inline void __syncthreads() {}
inline void __threadfence() {}
inline void __nanosleep(unsigned) {}
template <class T, class U>
T atomicAdd(T* word, U more) { return (*word += more) - more; }

#include <onward/dispatch.cuh>

template <class Kernel, class... Arguments>
void run(Kernel kernel, dim3 grid, dim3 block, Arguments... arguments) {
    auto place = [](unsigned rank, dim3 size) {
        return dim3(rank % size.x, rank / size.x % size.y, rank / size.x / size.y);
    };
    onward::GridState state = {};
    gridDim = grid, blockDim = block;
    for (unsigned b = 0; b < grid.x * grid.y * grid.z; b++)
        for (unsigned t = 0; t < block.x * block.y * block.z; t++) {
            blockIdx = place(b, grid), threadIdx = place(t, block), own_lane = 1u << t % 32;
            kernel(onward::Grid(&state), arguments...);
        }
}

inline void* allocate(size_t bytes) { return calloc(bytes, 1); }
inline void release(void* memory) { free(memory); }
inline void copy(void* to, const void* from, size_t bytes) { memcpy(to, from, bytes); }
#endif

/// An array on the GPU.
template <class T>
struct Buffer {
    T* data;
    size_t size;

    explicit Buffer(size_t size) : data(static_cast<T*>(allocate(size * sizeof(T)))), size(size) {}
    explicit Buffer(const std::vector<T>& values) : Buffer(values.size()) {
        copy(data, values.data(), size * sizeof(T));
    }
    Buffer(const Buffer&) = delete;
    ~Buffer() { release(data); }

    std::vector<T> read(size_t count) const {
        std::vector<T> values(count);
        copy(values.data(), data, count * sizeof(T));
        return values;
    }
    std::vector<T> read() const { return read(size); }
};
