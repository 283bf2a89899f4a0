// build: gcc -g -O2 $SRC -o $OUT
// run: $OUT
// expect: outlasts
// cause: Not a hang: the parent blocks on an empty pipe for three seconds until its child has the
//   answer.
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

int main(void) {
  int ends[2];
  long answer = 0;
  if (pipe(ends)) return 1;
  pid_t child = fork();
  if (child == 0) {
    for (int part = 0; part < 3; part++) {
      sleep(1);
      answer += part;
    }
    _exit(write(ends[1], &answer, sizeof answer) < 0);
  }
  close(ends[1]);
  if (read(ends[0], &answer, sizeof answer) < 0) return 1;
  waitpid(child, NULL, 0);
  printf("%ld\n", answer);
}
