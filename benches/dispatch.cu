// Times the schedules of dispatch.cuh against the usual ways to spread a loop over a GPU.
//
//     nvcc -O3 -arch=native -Iinclude benches/dispatch.cu -o dispatch && ./dispatch
//
// An iteration is a number of steps, read from memory, and a step is a chain of multiply-adds.

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <onward/dispatch.cuh>
#include <vector>

using onward::Schedule;

constexpr unsigned THREADS = 256, REPETITIONS = 5;

/// The degrees of real graphs have densities that fall as the power 2 to 3; this tail gives 2.2.
constexpr float TAIL = 1.2f;
constexpr float MOST_STEPS = 1000;

struct Work {
    int count;
    int step_length;  // in units of 32 multiply-adds
    unsigned short* steps;
    float* results;
    unsigned long long* counter;
};

struct Iteration {
    int index, left;
    float value;

    __device__ void begin(const Work& work, int i) { *this = {i, work.steps[i], float(i % 1024)}; }

    __device__ bool step(const Work& work) {
#pragma unroll 1
        for (int unit = 0; unit < work.step_length; unit++)
#pragma unroll
            for (int k = 0; k < 32; k++) value = fmaf(value, 0.99999f, 0.5f);
        if (--left == 0) work.results[index] = value;
        return left != 0;
    }
};

__device__ void run_whole(const Work& work, int i) {
    Iteration iteration;
    iteration.begin(work, i);
    while (iteration.step(work)) {
    }
}

/// With a thread for each iteration, this leaves the schedule to the hardware.
__global__ void grid_stride(onward::Grid, Work work) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < work.count; i += gridDim.x * blockDim.x)
        run_whole(work, i);
}

/// The dynamic schedule of LLVM's device runtime, across the grid.
__global__ void atomic_per_thread(onward::Grid, Work work) {
    // The compiler merges a warp's atomics if it can tell that they are alike, so it is not told.
    unsigned long long* counter = work.counter + (work.count < 0 ? threadIdx.x : 0);
    for (unsigned long long i; (i = atomicAdd(counter, 1)) < work.count;) run_whole(work, i);
}

template <Schedule schedule, int chunk_size>
__global__ void whole(onward::Grid grid, Work work) {
    onward::GridTeam team(grid);
    auto loop = onward::dispatch_init(team, schedule, 0, work.count - 1, 1, chunk_size);
    for (onward::Chunk<int> chunk; onward::dispatch_next(loop, chunk);)
        for (int i : chunk) run_whole(work, i);
}

/// With 32 registers, a multiprocessor holds as many threads of this as of the others.
template <Schedule schedule, int chunk_size>
__global__ void __maxnreg__(32) stepwise(onward::Grid grid, Work work) {
    onward::GridTeam team(grid);
    auto loop = onward::dispatch_init(team, schedule, 0, work.count - 1, 1, chunk_size);
    Iteration iteration;
    onward::dispatch_stepwise(
        loop, [&](int i) { iteration.begin(work, i); }, [&] { return iteration.step(work); });
}

/// Draws the costs. `run` neighbours share each, or all have the same if that is zero.
__global__ void draw_costs(Work work, int run) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    unsigned long long bits = (run ? i / run + 1 : 0) * 0x9e3779b97f4a7c15;  // SplitMix64
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    float uniform = ((bits >> 40) + 1) / float(1 << 24);
    work.steps[i] = run ? fminf(powf(uniform, -1 / TAIL), MOST_STEPS) : 4;
}

__global__ void add_up_results(Work work) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    atomicAdd(work.counter, 1ull * __float_as_uint(work.results[i]));
}

void check(cudaError_t error) {
    if (!error) return;
    fprintf(stderr, "%s\n", cudaGetErrorString(error));
    exit(1);
}

struct Contender {
    const char* name;
    void (*kernel)(onward::Grid, Work);
    bool thread_per_iteration = false;
};

const Contender CONTENDERS[] = {
    {"grid-stride loop", grid_stride},
    {"one thread per iteration", grid_stride, true},
    {"one atomic per thread", atomic_per_thread},
    {"`Dynamic`", whole<Schedule::Dynamic, 1>},
    {"`Guided`", whole<Schedule::Guided, 1>},
    {"`Chunked` (grid-stride), stepwise", stepwise<Schedule::Chunked, 1>},
    {"`Dynamic`, stepwise", stepwise<Schedule::Dynamic, 1>},
    {"`Dynamic` in chunks of 4, stepwise", stepwise<Schedule::Dynamic, 4>},
};

struct Column {
    const char* name;
    int count, step_length, run;
};

const Column COLUMNS[] = {
    {"power law", 1 << 25, 8, 1},
    {"power law, long steps", 1 << 25, 32, 1},
    {"power law, few iterations", 1 << 22, 8, 1},
    {"power law, in runs of 256", 1 << 25, 8, 256},
    {"uniform", 1 << 25, 8, 0},
    {"uniform, short steps", 1 << 25, 1, 0},
};

/// Runs a contender once, and returns its milliseconds and the sum of its results' bits.
std::pair<float, unsigned long long> measure(const Contender& contender, Work work,
                                             unsigned blocks, onward::Launcher& launcher) {
    cudaEvent_t start, end;
    check(cudaEventCreate(&start));
    check(cudaEventCreate(&end));
    check(cudaMemset(work.results, 0, work.count * sizeof(float)));
    check(cudaMemset(work.counter, 0, sizeof *work.counter));
    if (contender.thread_per_iteration) blocks = work.count / THREADS;
    check(cudaEventRecord(start));
    check(launcher.launch(contender.kernel, {blocks, THREADS}, work).error);
    check(cudaEventRecord(end));

    std::pair<float, unsigned long long> outcome;
    check(cudaMemset(work.counter, 0, sizeof *work.counter));
    add_up_results<<<work.count / THREADS, THREADS>>>(work);
    check(cudaMemcpy(&outcome.second, work.counter, sizeof *work.counter, cudaMemcpyDefault));
    check(cudaEventElapsedTime(&outcome.first, start, end));
    check(cudaEventDestroy(start));
    check(cudaEventDestroy(end));
    return outcome;
}

int main() {
    constexpr size_t rows = std::size(CONTENDERS), columns = std::size(COLUMNS);
    // The same launch for all: as many blocks as fit, of the kernel of which the fewest do.
    unsigned blocks = ~0u;
    for (const Contender& contender : CONTENDERS) {
        unsigned resident;
        check(onward::resident_blocks(&resident, contender.kernel, THREADS));
        blocks = std::min(blocks, resident);
    }

    onward::Launcher launcher;
    float times[rows][columns][REPETITIONS];
    for (size_t column = 0; column < columns; column++) {
        Work work = {COLUMNS[column].count, COLUMNS[column].step_length};
        check(cudaMalloc(&work.steps, work.count * sizeof *work.steps));
        check(cudaMalloc(&work.results, work.count * sizeof *work.results));
        check(cudaMalloc(&work.counter, sizeof *work.counter));
        draw_costs<<<work.count / THREADS, THREADS>>>(work, COLUMNS[column].run);
        const auto expected = measure(CONTENDERS[0], work, blocks, launcher).second;
        for (unsigned repetition = 0; repetition < REPETITIONS; repetition++)
            for (size_t row = 0; row < rows; row++) {
                auto [time, sum] = measure(CONTENDERS[row], work, blocks, launcher);
                if (sum != expected) {
                    fprintf(stderr, "%s has wrong results\n", CONTENDERS[row].name);
                    return 1;
                }
                times[row][column][repetition] = time;
            }
        for (void* memory : std::vector<void*>{work.steps, work.results, work.counter})
            check(cudaFree(memory));
    }

    cudaDeviceProp gpu;
    check(cudaGetDeviceProperties(&gpu, 0));
    printf("%s, %u blocks of %u threads. Milliseconds, and speed over the first row.\n\n|",
           gpu.name, blocks, THREADS);
    for (const Column& column : COLUMNS) printf(" | %s", column.name);
    printf(" |\n|---|");
    for (size_t column = 0; column < columns; column++) printf("---:|");
    auto median = [&](size_t row, size_t column) {
        std::sort(times[row][column], times[row][column] + REPETITIONS);
        return times[row][column][REPETITIONS / 2];
    };
    for (size_t row = 0; row < rows; row++) {
        printf("\n| %s |", CONTENDERS[row].name);
        for (size_t column = 0; column < columns; column++)
            printf(" %.2f (%.2f) |", median(row, column), median(0, column) / median(row, column));
    }
    printf("\n");
}
