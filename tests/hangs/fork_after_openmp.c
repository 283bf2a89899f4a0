// build: gcc -g -O2 -fopenmp $SRC -o $OUT
// run: $OUT
// expect: finishes
// system: named:lost-in-fork
// cause: The parent used OpenMP before fork(), so in the child libgomp waits for pool threads that
//   were not copied.
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

__attribute__((noinline)) static long sum_to(int n) {
  long sum = 0;
#pragma omp parallel for num_threads(4) reduction(+ : sum) // STUCK
  for (int i = 0; i < n; i++) sum += i;
  return sum;
}

int main(void) {
  printf("parent %ld\n", sum_to(1000));
  fflush(stdout);
  pid_t child = fork();
  if (child == 0) {
    printf("child %ld\n", sum_to(2000));
    return 0;
  }
  waitpid(child, NULL, 0);
}
