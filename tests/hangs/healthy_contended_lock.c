// build: gcc -g -O2 -pthread $SRC -o $OUT
// run: $OUT
// expect: outlasts
// cause: Not a hang: eight threads fight over one mutex for three seconds, so any snapshot shows
//   nearly all of them waiting for it.
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

static pthread_mutex_t ledger_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_int stop;
static volatile unsigned long ledger;

static void *post(void *arg) {
  while (!stop) {
    pthread_mutex_lock(&ledger_lock);
    for (int i = 0; i < 200000; i++) ledger += i;
    pthread_mutex_unlock(&ledger_lock);
  }
  return arg;
}

static void *end_of_day(void *arg) {
  sleep(3);
  stop = 1;
  return arg;
}

int main(void) {
  pthread_t t[9];
  for (int i = 0; i < 9; i++) pthread_create(&t[i], NULL, i < 8 ? post : end_of_day, NULL);
  for (int i = 0; i < 9; i++) pthread_join(t[i], NULL);
  printf("%lu\n", ledger);
}
