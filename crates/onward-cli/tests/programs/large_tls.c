// Uses two libraries' thread-local arrays, and prints what a restart could have disturbed.
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>

extern __thread char first[], second[];

int main(int argc, char **argv) {
  char name[16];
  prctl(PR_GET_NAME, name);
  printf("%s %d", name, first[0] + second[0]);
  for (int i = 1; i < argc; i++) printf(" [%s]", argv[i]);
  const char *tunables = getenv("GLIBC_TUNABLES");
  printf(" %s\n", tunables ? tunables : "no tunables");
}
