// build: gcc -g -O2 -pthread $SRC -o $OUT
// run: $OUT
// expect: proved:wait-cycle
// says: data.lock
// cause: The parent holds a file lock while it waits for the child that needs it.
#include <fcntl.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

int main(void) {
  int held = open("data.lock", O_CREAT | O_RDWR, 0600);
  flock(held, LOCK_EX);
  if (fork() == 0) {
    close(held);
    _exit(flock(open("data.lock", O_RDWR), LOCK_SH)); // STUCK
  }
  wait(NULL);
}
