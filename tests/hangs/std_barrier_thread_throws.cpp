// build: g++ -g -O2 -std=c++20 -pthread $SRC -o $OUT
// run: $OUT
// expect: proved:no-waker
// says: ^threads 1-3 wait in std::barrier::arrive_and_wait, and
// cause: An exception takes one of four threads out of the loop around a barrier.
#include <barrier>
#include <thread>

int main() {
  std::barrier step(4);
  auto march = [&](int id) {
    try {
      for (int n = 0; n < 10; n++) {
        if (id == 2 && n == 5) throw "negative density";
        step.arrive_and_wait(); // STUCK
      }
    } catch (const char *) {}
  };
  std::jthread a(march, 0), b(march, 1), c(march, 2), d(march, 3);
}
