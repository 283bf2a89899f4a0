// build: gcc -g -O2 -fopenmp $SRC -o $OUT
// run: $OUT
// expect: proved:endless-loop
// system: proved:endless-loop
// cause: In one iteration the time step is smaller than the spacing of floats near t, so t stops
//   changing and the loop never ends while the other threads wait.
#include <stdio.h>

float step[4] = {0.25f, 0.5f, 1e-9f, 0.125f};
float reached[4];

__attribute__((noinline)) static float advance(float t, float end, float dt) {
  while (t < end) t += dt; // STUCK
  return t;
}

int main(void) {
#pragma omp parallel for num_threads(4)
  for (int cell = 0; cell < 4; cell++)
    reached[cell] = advance(1.0f, 2.0f, step[cell]);
  printf("%g\n", reached[2]);
}
