// build: g++ -g -O2 -std=c++20 -pthread $SRC -o $OUT
// run: $OUT
// expect: outlasts
// cause: Not a hang: one instance of a template waits for another, on the same line, which a busy
//   thread initialises.
#include <latch>
#include <thread>
#include <unistd.h>

template <class T> T &instance() {
  static T only;
  return only;
}

static std::latch started(1);

struct Slow {
  Slow() {
    started.count_down();
    for (int i = 0; i < 200; i++) usleep(10000);
  }
};

struct User {
  User() { instance<Slow>(); }
};

int main() {
  std::jthread other([] { instance<Slow>(); });
  started.wait();
  instance<User>();
}
