// Holds every schedule to the contract, for each type and team. One launch runs all the cases of a
// type back to back, with some threads far behind the others, and logs each chunk that it is given.

#include <algorithm>
#include <climits>
#include <limits>
#include <string>
#include <tuple>

#include "gpu.cuh"

using onward::Schedule;
using Count = unsigned long long;
using Wide = __int128;

template <class T>
struct Case {
    Schedule schedule;
    T lower, upper;
    long long stride, chunk;

    Wide count() const {
        Wide distance = stride > 0 ? Wide(upper) - lower : Wide(lower) - upper;
        return distance < 0 ? 0 : distance / (stride > 0 ? stride : -Wide(stride)) + 1;
    }

    std::string text() const {
        using std::to_string;
        return "schedule " + to_string(int(schedule)) + " from " + to_string(lower) + " to " +
               to_string(upper) + " by " + to_string(stride) + " in chunks of " + to_string(chunk);
    }
};

template <class T>
struct Entry {
    unsigned team, loop, rank;
    unsigned turn;     // how many chunks of the loop its thread had had
    unsigned visited;  // by the chunk's own iterator, up to MOST_VISITED
    T lower, upper;
    bool last;
};

constexpr unsigned MOST_VISITED = 20;
constexpr unsigned LOG_SIZE = 1 << 21;

template <class T>
struct Job {
    const Case<T>* cases;
    unsigned count;
    Entry<T>* log;
    unsigned* logged;
};

template <class T>
__device__ void run_cases(onward::Team& team, unsigned team_number, Job<T> job) {
    for (unsigned number = 0; number < job.count; number++) {
        if ((team.rank() + number) % 61 == 0) __nanosleep(5000);
        Case<T> c = job.cases[number];
        auto loop = onward::dispatch_init(team, c.schedule, c.lower, c.upper, c.stride, c.chunk);
        unsigned turn = 0;
        onward::Chunk<T> chunk;
        // A loop that is over stays over, so it is asked twice.
        while (onward::dispatch_next(loop, chunk) || onward::dispatch_next(loop, chunk)) {
            unsigned visited = 0;
            for (T i : chunk) {
                if (i != T(Count(chunk.lower) + visited * Count(c.stride))) break;
                if (++visited == MOST_VISITED) break;
            }
            unsigned place = atomicAdd(job.logged, 1u);
            if (place >= LOG_SIZE) return;
            job.log[place] = {team_number, number,      unsigned(team.rank()), turn++,
                              visited,     chunk.lower, chunk.upper,           chunk.last};
        }
    }
}

template <class T>
__global__ void across_grid(onward::Grid grid, Job<T> job) {
    onward::GridTeam team(grid);
    run_cases(team, 0, job);
}

template <class T>
__global__ void across_blocks(onward::Grid, Job<T> job) {
    __shared__ onward::BlockState state;
    onward::BlockTeam team(state);
    run_cases(team, blockIdx.x, job);
}

/// The cases of a type that have at most `longest` iterations, and few enough chunks to log.
template <class T>
std::vector<Case<T>> cases_of(Wide longest) {
    constexpr T min = std::numeric_limits<T>::min(), max = std::numeric_limits<T>::max();
    constexpr long long wide_step = max / 5, most_chunks = 1500;
    const std::tuple<T, T, long long> ranges[] = {
        {0, 999, 1},           {3, 1003, 7},          {17, 17, 1},
        {17, 17, -4},          {1000, 1, -1},         {998, 5, -13},
        {5, 4, 1},             {4, 5, -1},            {max, min, 1},
        {min, max, -1},        {1, 10, 100},          {T(min / 2 + 1), T(min / 2 + 700), 3},
        {max - 100, max, 1},   {max - 100, max, 9},   {max, max - 100, -3},
        {min, min + 100, 1},   {min + 100, min, -1},  {min + 100, min, -9},
        {max, max, 1},         {min, min, -1},        {T(max / 2 - 50), T(max / 2 + 50), 1},
        {min, max, wide_step}, {max, min, -wide_step}, {min, max, LLONG_MAX},
        {max, min, LLONG_MIN}, {min, max, 1},         {max, min, -1},
        {min, max, 3},
    };
    std::vector<Case<T>> cases;
    for (auto [lower, upper, stride] : ranges)
        for (long long chunk : {-1LL, 1LL, 7LL, 64LL, wide_step / 9, LLONG_MAX})
            for (Schedule schedule :
                 {Schedule::Dynamic, Schedule::Static, Schedule::Guided, Schedule::Chunked}) {
                Case<T> c = {schedule, lower, upper, stride, chunk};
                bool fixed = schedule == Schedule::Dynamic || schedule == Schedule::Chunked;
                bool fits_log = !fixed || c.count() / std::max(chunk, 1LL) < most_chunks;
                if (c.count() <= longest && fits_log) cases.push_back(c);
            }
    return cases;
}

/// Checks the chunks that one team of `size` threads was given of one loop.
template <class T>
void verify(const Case<T>& c, std::vector<Entry<T>>& chunks, unsigned size) {
    auto number = [&](T value) { return (Wide(value) - c.lower) / c.stride; };
    std::sort(chunks.begin(), chunks.end(),
              [&](auto& a, auto& b) { return number(a.lower) < number(b.lower); });
    const Wide count = c.count(), least = std::max(c.chunk, 1LL);
    Wide next = 0, index = 0, previous = count;
    std::vector<unsigned> turns(size);
#define EXPECT(condition) REQUIRE(condition, "%s, %u threads\n", c.text().c_str(), size)
    for (const Entry<T>& chunk : chunks) {
        const Wide length = number(chunk.upper) - next + 1, left = count - next;
        EXPECT(chunk.lower == c.lower + next * c.stride);
        EXPECT(length >= 1 && chunk.upper == chunk.lower + (length - 1) * c.stride);
        EXPECT(chunk.visited == std::min<Wide>(length, MOST_VISITED));
        EXPECT(chunk.last == (length == left));
        EXPECT(chunk.turn == turns.at(chunk.rank)++);
        if (c.schedule == Schedule::Static) {
            EXPECT(chunk.rank == index && length == count / size + (index < count % size));
        } else if (c.schedule == Schedule::Guided) {
            EXPECT(length <= previous && length >= std::min(least, left));
            // In proportion to what is left.
            EXPECT(length >= left / (2 * size) && length <= std::max(least, left / size + 2));
        } else {
            EXPECT(length == std::min(least, left));
            EXPECT(c.schedule == Schedule::Dynamic || chunk.rank == index % size);
        }
        next += length, index++, previous = length;
    }
    EXPECT(next == count);
}

template <class T>
size_t test(bool whole_grid, dim3 grid, dim3 block, Wide longest = Wide(1) << 64) {
    const std::vector<Case<T>> cases = cases_of<T>(longest);
    Buffer<Case<T>> on_gpu(cases);
    Buffer<Entry<T>> log(LOG_SIZE);
    Buffer<unsigned> logged(1);
    run(whole_grid ? across_grid<T> : across_blocks<T>, grid, block,
        Job<T>{on_gpu.data, unsigned(cases.size()), log.data, logged.data});
    REQUIRE(logged.read()[0] <= LOG_SIZE, "too many chunks\n");

    const unsigned blocks = grid.x * grid.y * grid.z, teams = whole_grid ? 1 : blocks;
    std::vector<std::vector<Entry<T>>> loops(teams * cases.size());
    for (const Entry<T>& entry : log.read(logged.read()[0]))
        loops.at(entry.team * cases.size() + entry.loop).push_back(entry);
    for (size_t i = 0; i < loops.size(); i++)
        verify(cases[i % cases.size()], loops[i], block.x * block.y * block.z * blocks / teams);
    return loops.size();
}

template <class T>
void test_type(const char* name) {
    size_t loops = test<T>(false, 1, 1) + test<T>(false, 2, 33) + test<T>(false, 1, {8, 4, 5}) +
                   test<T>(true, 1, 2) + test<T>(true, {2, 2, 2}, {7, 5});
    printf("%s: %zu loops passed\n", name, loops);
}

/// Iteration `i` has `i % 40 + 1` steps.
__global__ void count_steps(onward::Grid grid, Schedule schedule, int count, int* steps) {
    onward::GridTeam team(grid);
    auto loop = onward::dispatch_init(team, schedule, count - 1, 0, -1, 3);
    int current = 0;
    onward::dispatch_stepwise(
        loop, [&](int i) { current = i; }, [&] { return ++steps[current] <= current % 40; });
}

void test_stepwise() {
    constexpr int count = 5000;
    for (Schedule schedule :
         {Schedule::Static, Schedule::Chunked, Schedule::Dynamic, Schedule::Guided}) {
        Buffer<int> steps(count);
        run(count_steps, 3, 70, schedule, count, steps.data);
        int i = 0;
        for (int taken : steps.read()) REQUIRE(taken == i++ % 40 + 1, "iteration %d\n", i - 1);
    }
    puts("stepwise loops passed");
}

int main(int argc, char** argv) {
    test_type<int>("int");
    test_type<unsigned>("unsigned");
    test_type<long long>("long long");
    test_type<unsigned long long>("unsigned long long");
    test_stepwise();
    if (argc > 1 && std::string(argv[1]) == "--large") {
        // More blocks than any GPU holds, so the first run all their loops before the last start.
        printf("large grid: %zu loops passed\n", test<int>(true, 4096, 256, 2000));
    }
}
