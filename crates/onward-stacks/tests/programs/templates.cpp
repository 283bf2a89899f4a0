// A lambda, called through templates, relocks a mutex that it reaches through a smart pointer.
#include <array>
#include <cstdio>
#include <functional>
#include <memory>
#include <mutex>

namespace mesh {
template <class Value, int Size> struct Grid {
  std::array<Value, Size> values{};
  std::array<std::mutex, Size> locks;

  template <class Body> __attribute__((noinline)) void each(Body body) {
    std::lock_guard<std::mutex> guard(locks[2]); // @first
    body(values[0]); // @body
  }

  __attribute__((noinline)) Value operator[](int index) {
    std::lock_guard<std::mutex> guard(locks[index]); // @guard
    return values[index];
  }
};
} // namespace mesh

int main() {
  auto grid = std::make_shared<mesh::Grid<double, 4>>();
  std::puts("ready");
  std::fflush(stdout);
  grid->each([&](double &value) { // @each
    value = (*grid)[2] + 1; // @index
  });
  return grid->values[0];
}
