// Uses two libraries' thread-local arrays, and prints what a restart could have disturbed.
#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

extern __thread char first[], second[];

int main(int argc, char **argv, char **envp) {
  char name[16];
  prctl(PR_GET_NAME, name);
  printf("%s %d", name, first[0] + second[0]);
  for (int i = 1; i < argc; i++) printf(" [%s]", argv[i]);
  const char *tunables = getenv("GLIBC_TUNABLES");
  printf(" %s\n", tunables ? tunables : "no tunables");
  if (getenv("ONWARD_RESTARTED")) return 1;

  // gawk cuts the variables up in place, and Go looks for the auxiliary vector behind them.
  for (; *envp; envp++) *strchr(*envp, '=') = 0;
  Elf64_auxv_t *entry = (Elf64_auxv_t *)(envp + 1);
  while (entry->a_type != AT_NULL && entry->a_type != AT_PAGESZ) entry++;
  return entry->a_type != AT_PAGESZ;
}
