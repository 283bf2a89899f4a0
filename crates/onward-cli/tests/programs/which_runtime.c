// Calls OpenMP, and prints the name of every runtime that is mapped. Built as a library, it is
// called by load_each.c.
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

int main(void) {
  if (omp_get_wtick() <= 0) return 1;
  return system("grep -oE '/lib(g|i)?omp[^/]*$' /proc/$PPID/maps | sort -u") != 0;
}
