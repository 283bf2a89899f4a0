// build: g++ -g -O1 -std=c++20 -pthread $SRC -o $OUT
// run: $OUT
// expect: proved:no-waker
// cause: A latch counts two, and is counted down once.
#include <latch>

int main() {
  std::latch ready(2);
  ready.count_down();
  ready.wait(); // STUCK
}
