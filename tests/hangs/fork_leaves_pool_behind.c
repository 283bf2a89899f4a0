// build: gcc -g -O2 -pthread $SRC -o $OUT
// run: $OUT
// expect: proved:lost-in-fork
// cause: The child hands work to a pool whose thread only the parent has.
#include <pthread.h>
#include <semaphore.h>
#include <sys/wait.h>
#include <unistd.h>

static sem_t work, done;

static void *pool(void *arg) {
  while (sem_wait(&work) == 0) sem_post(&done);
  return arg;
}

int main(void) {
  pthread_t t;
  sem_init(&work, 0, 0);
  sem_init(&done, 0, 0);
  pthread_create(&t, NULL, pool, NULL);
  if (fork() == 0) {
    sem_post(&work);
    _exit(sem_wait(&done)); // STUCK
  }
  wait(NULL);
}
