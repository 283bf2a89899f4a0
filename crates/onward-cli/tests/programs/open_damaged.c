// Opens a library and runs none of its code. Exits with 1 if the loader refuses it or faults in
// its own code, and dies of any other fault.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <sys/auxv.h>
#include <unistd.h>

static void on_fault(int signal, siginfo_t *info, void *context) {
  Dl_info place;
  void *instruction = (void *)((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
  if (dladdr(instruction, &place) && place.dli_fbase == (void *)getauxval(AT_BASE)) _exit(1);
}

int main(int argc, char **argv) {
  struct sigaction once = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_RESETHAND};
  sigaction(SIGSEGV, &once, NULL);
  _exit(!dlopen(argv[1], RTLD_NOW));
}
