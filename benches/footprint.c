// Runs one region. With an argument, it then prints the KiB of memory that the process has to itself.
#include <stdio.h>

int main(int argc, char **argv) {
  int threads = 0;
#pragma omp parallel reduction(+ : threads)
  threads++;
  if (argc > 1) {
    char line[256];
    long kibibytes;
    FILE *status = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, status))
      if (sscanf(line, "RssAnon: %ld", &kibibytes) == 1) printf("%ld\n", kibibytes);
  }
  return threads == 0;
}
