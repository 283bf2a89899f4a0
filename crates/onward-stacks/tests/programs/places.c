// Each thread waits for a mutex or a flag that lies in a different sort of place.
#include <linux/futex.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

struct slot {
  long value;
  pthread_mutex_t lock;
};

static pthread_mutex_t plain;
static pthread_mutex_t grid[2][3];
static struct {
  pthread_mutex_t first;
  struct slot slots[4];
} pool;

static void *relock(void *mutex) {
  pthread_mutex_lock(mutex);
  pthread_mutex_lock(mutex);
  return mutex;
}

static void *on_stack(void *unused) {
  struct slot mine = {0};
  relock(&mine.lock);
  return unused;
}

static void *on_heap(void *unused) {
  struct slot *node = calloc(1, sizeof *node);
  relock(&node->lock);
  free(node);
  return unused;
}

static void *through_pointer(void *unused) {
  int *flag = calloc(1, sizeof *flag);
  while (!*flag) syscall(SYS_futex, flag, FUTEX_WAIT, 0, NULL);
  return unused;
}

int main(void) {
  static pthread_mutex_t inner;
  void *globals[] = {&grid[1][2], &pool.first, &pool.slots[2].lock, &inner};
  pthread_t thread;
  for (int i = 0; i < 4; i++) pthread_create(&thread, NULL, relock, globals[i]);
  pthread_create(&thread, NULL, on_stack, NULL);
  pthread_create(&thread, NULL, on_heap, NULL);
  pthread_create(&thread, NULL, through_pointer, NULL);
  puts("ready");
  fflush(stdout);
  relock(&plain);
}
