// build: g++ -g -O1 -std=c++20 -pthread $SRC -o $OUT
// run: $OUT
// expect: proved:wait-cycle
// says: static variable
// cause: The constructor of a static variable joins a thread that uses the variable.
#include <thread>

struct Registry {
  Registry();
  int size = 0;
};

Registry &registry() {
  static Registry instance; // STUCK
  return instance;
}

Registry::Registry() {
  std::thread([] { registry().size++; }).join();
}

int main() { return registry().size; }
