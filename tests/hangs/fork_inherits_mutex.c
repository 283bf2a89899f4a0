// build: gcc -g -O2 -pthread $SRC -o $OUT
// run: $OUT
// expect: proved:lost-in-fork
// cause: fork() copied log_lock while another thread held it, and that thread does not exist in the
//   child.
#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static pthread_mutex_t log_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t step;

static void *flush_log(void *arg) {
  pthread_mutex_lock(&log_lock);
  pthread_barrier_wait(&step);
  pthread_barrier_wait(&step);
  pthread_mutex_unlock(&log_lock);
  return arg;
}

int main(void) {
  pthread_t t;
  pthread_barrier_init(&step, NULL, 2);
  pthread_create(&t, NULL, flush_log, NULL);
  pthread_barrier_wait(&step);
  pid_t child = fork();
  if (child == 0) {
    pthread_mutex_lock(&log_lock); // STUCK
    puts("child started");
    pthread_mutex_unlock(&log_lock);
    _exit(0);
  }
  pthread_barrier_wait(&step);
  pthread_join(t, NULL);
  waitpid(child, NULL, 0);
}
