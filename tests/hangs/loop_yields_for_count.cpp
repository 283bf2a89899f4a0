// build: g++ -g -O0 -pthread $SRC -o $OUT
// run: $OUT
// expect: proved:endless-poll
// says: arrived
// cause: A barrier made by hand expects three threads and gets two, which yield to each other for
//   ever.
#include <atomic>
#include <thread>

struct Gate {
  std::atomic<int> arrived{0};
  void pass(int expected) {
    arrived++;
    while (arrived.load() < expected) std::this_thread::yield(); // STUCK
  }
};

int main() {
  Gate gate;
  std::thread other([&] { gate.pass(3); });
  gate.pass(3);
  other.join();
}
