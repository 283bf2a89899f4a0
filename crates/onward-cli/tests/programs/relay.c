// A healthy program in which all threads but one are blocked at any moment, and the one that is not
// keeps changing. A look that is not of one moment would find everybody blocked.
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { RUNNERS = 12 };
static sem_t baton[RUNNERS];
static pthread_mutex_t track = PTHREAD_MUTEX_INITIALIZER;

static void *contend(void *arg) {
  pthread_mutex_lock(&track);
  pthread_mutex_unlock(&track);
  return arg;
}

// Rests for about as long as a look takes, through one sort of wait or another.
static void rest(void) {
  int time = rand() % 20000, ends[2];
  char byte;
  pthread_t rival;
  switch (rand() % 3) {
  case 0:
    pthread_mutex_lock(&track);
    pthread_create(&rival, NULL, contend, NULL);
    usleep(time);
    pthread_mutex_unlock(&track);
    pthread_join(rival, NULL);
    break;
  case 1:
    if (pipe(ends)) exit(1);
    // The write end moves on to a grandchild.
    if (fork() == 0) _exit(fork() == 0 && usleep(time));
    close(ends[1]);
    wait(NULL);
    if (read(ends[0], &byte, 1) || close(ends[0])) exit(1);
    break;
  }
}

static void *run(void *arg) {
  for (long me = (long)arg;; sem_post(&baton[(me + 1) % RUNNERS])) {
    sem_wait(&baton[me]);
    rest();
  }
}

int main(void) {
  pthread_t t;
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  for (int i = 0; i < RUNNERS; i++) sem_init(&baton[i], 0, i == 0);
  for (long i = 0; i < RUNNERS; i++) pthread_create(&t, NULL, run, (void *)i);
  puts("ready");
  fflush(stdout);
  pthread_join(t, NULL);
}
