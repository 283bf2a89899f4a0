// build: gcc -g -O2 $SRC -o $OUT && echo 1.5 2.5 n/a > input.dat
// run: $OUT
// expect: proved:endless-loop
// helps: test the read itself
// cause: A word that is no number is never consumed, so the end of the file is never reached.
#include <stdio.h>

int main(void) {
  FILE *input = fopen("input.dat", "r");
  double value, sum = 0;
  while (fscanf(input, "%lf", &value) != EOF) sum += value; // STUCK
  printf("%g\n", sum);
}
