// build: gcc -g -O2 $SRC -o $OUT
// run: $OUT
// expect: outlasts
// cause: Not a hang: the polled page is protected, so each read runs a handler, which can end it.
#include <signal.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static time_t end;

static void on_fault(int number) {
  if (time(NULL) > end) _exit(0);
}

int main(void) {
  end = time(NULL) + 3;
  signal(SIGSEGV, on_fault);
  volatile int *page = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  while (!*page) {}
}
