// Loops through the C++ library, which at -O0 is all calls. See loops.c.
#include <atomic>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <string_view>
#include <thread>

std::atomic<bool> flag;
volatile double one = 1;

int main(int, char **arguments) {
  std::printf("%lu\n", reinterpret_cast<unsigned long>(&flag));
  std::fflush(stdout);
  std::string_view name = arguments[1];
  if (name == "polls") while (!flag.load(std::memory_order_acquire)) {}
  if (name == "polls_with_yield") while (!flag) std::this_thread::yield();
  if (name == "lost_step")
    for (double t = one; t < 2 * one;) t += std::fmin(std::abs(1e-20 * one), 1.0);
  if (name == "healthy_clock")
    while (std::chrono::steady_clock::now().time_since_epoch().count() > 0) {}
}
