// Prints the order in which a GPU's variables are constructed, used and destroyed.
#include <omp.h>
#include <stdio.h>

#pragma omp begin declare target
struct Noisy {
  int value;
  explicit Noisy(int number) : value(number) { say("made"); }
  // Clang gives both destructors the same priority, so their order is open.
  ~Noisy() { value = 0, say("unmade"); }
  void say(const char *what) {
    if (!omp_is_initial_device()) printf("%s %d, ", what, value);
  }
};

Noisy second(2);
Noisy first __attribute__((init_priority(200))) (1);
#pragma omp end declare target

// It is made before the device is first used, and still needs the device at exit.
static struct Owner {
  void *memory = nullptr;
  ~Owner() { omp_target_free(memory, 0); }
} owner;

int main() {
  owner.memory = omp_target_alloc(100 << 20, 0);
#pragma omp target
  printf("region %d, ", first.value + second.value);
}
