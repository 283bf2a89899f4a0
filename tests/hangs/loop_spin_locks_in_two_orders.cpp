// build: g++ -g -O2 -pthread $SRC -o $OUT
// run: $OUT
// expect: proved:endless-poll
// says: ^thread 0 polls `columns.held` and thread 1 polls `rows.held`
// helps: waits for a lock that is never released
// cause: Two threads take two spin locks in opposite orders. The line that spins tells nothing.
#include <atomic>
#include <mutex>
#include <thread>

struct Spin {
  std::atomic_flag held = ATOMIC_FLAG_INIT;
  void lock() {
    while (held.test_and_set()) {}
  }
  void unlock() { held.clear(); }
} rows, columns;

static std::atomic<int> holders;

static void take_both(Spin &first, Spin &second) {
  std::lock_guard<Spin> outer(first);
  for (holders++; holders < 2;) std::this_thread::yield();
  std::lock_guard<Spin> inner(second); // STUCK
}

int main() {
  std::thread other([] { take_both(columns, rows); });
  take_both(rows, columns);
  other.join();
}
