// build: g++ -g -O2 -pthread $SRC -o $OUT
// run: $OUT
// expect: proved:self-deadlock
// cause: A loop body run under the queue's mutex frees a buffer, whose destructor calls drain(),
//   which locks the same mutex again.
#include <cstdio>
#include <functional>
#include <mutex>
#include <vector>

static std::mutex queue_mutex;

__attribute__((noinline)) void drain() {
  std::lock_guard<std::mutex> idle(queue_mutex); // STUCK
  std::puts("drained");
}

struct Scratch {
  std::vector<double> data = std::vector<double>(64, 1.0);
  ~Scratch() { drain(); }
};

__attribute__((noinline)) void for_each_row(int rows, const std::function<void(int)> &body) {
  std::lock_guard<std::mutex> busy(queue_mutex);
  for (int row = 0; row < rows; row++) body(row);
}

int main() {
  double total = 0;
  for_each_row(8, [&](int row) {
    Scratch scratch;
    total += scratch.data[row];
  });
  std::printf("%g\n", total);
}
