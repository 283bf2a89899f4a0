// build: gcc -g -O2 -pthread $SRC -o $OUT
// run: $OUT
// expect: outlasts
// cause: Not a hang: the child's initial thread is blocked on a pipe for good, but its other thread
//   ends the process.
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void *finish(void *arg) { exit(sleep(2)); }

int main(void) {
  int ends[2], status;
  char byte;
  if (pipe(ends)) return 1;
  if (fork() != 0) return wait(&status) < 0 || status;
  close(ends[1]);
  pthread_t t;
  pthread_create(&t, NULL, finish, NULL);
  return read(ends[0], &byte, 1);
}
