// The grid-wide barrier holds on a full GPU, and one block more is refused.

#include <string>

#include "gpu.cuh"

constexpr int ROUNDS = 50, THREADS = 256;

/// Each round moves every value one place along, and adds one to it.
__global__ void rotate(onward::ResidentGrid grid, int* from, int* to, int count) {
    onward::GridTeam team(grid);
    for (int round = 0; round < ROUNDS; round++) {
        auto loop = onward::dispatch_init(team, onward::Schedule::Dynamic, 0, count - 1);
        for (onward::Chunk<int> chunk; onward::dispatch_next(loop, chunk);)
            for (int i : chunk) to[(i + 1) % count] = from[i] + 1;
        grid.barrier();
        int* spare = from;
        from = to, to = spare;
    }
}

static_assert(!std::is_constructible_v<onward::ResidentGrid, onward::GridState*>,
              "a kernel with barriers cannot be launched unchecked");

int main() {
    constexpr int count = 30011;
    std::vector<int> places(count);
    for (int i = 0; i < count; i++) places[i] = i;
    unsigned resident;
    check(onward::resident_blocks(&resident, rotate, THREADS));

    for (unsigned blocks : {1u, 3u, resident}) {
        Buffer<int> values(places), spare(count);
        run(rotate, blocks, THREADS, values.data, spare.data, count);
        const std::vector<int> moved = values.read();
        for (int i = 0; i < count; i++)
            REQUIRE(moved[(i + ROUNDS) % count] == i + ROUNDS, "%u blocks, value %d\n", blocks, i);
    }

    onward::Status status =
        onward::Launcher().launch(rotate, {resident + 1, THREADS}, nullptr, nullptr, 0);
    const std::string message = status.message();
    REQUIRE(status.error == cudaErrorCooperativeLaunchTooLarge, "%s\n", message.c_str());
    for (unsigned number : {resident, resident + 1})
        REQUIRE(message.find(std::to_string(number)) != message.npos, "%s\n", message.c_str());
    printf("barriers passed, and: %s\n", message.c_str());
}
