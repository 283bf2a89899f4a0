// Sleeps for ever, in the way that the argument names.
#include <alloca.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#define APART __attribute__((noinline))

static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER;
static pthread_once_t once = PTHREAD_ONCE_INIT;
static sem_t empty;
volatile int sink;

static inline __attribute__((always_inline)) void take(void) {
  pthread_mutex_lock(&held); // @lock
  sink++;
}

APART void block(void) {
  take(); // @take
  sink++;
}

APART void litter(int depth) {
  if (depth) litter(depth - 1);
  sink++;
}

// Its size is known only when it runs, and it is full of stale return addresses.
APART void grow(int size) {
  volatile char *space = alloca(size);
  space[0] = 0;
  pthread_mutex_lock(&held); // @grown
  sink += space[0];
}

APART void on_signal(int number) {
  pthread_mutex_lock(&held); // @handler
  sink += number;
}

APART void *finish(void *unused) {
  sem_wait(&empty); // @semaphore
  return unused;
}

APART void await(pthread_t thread) {
  pthread_join(thread, NULL); // @join
}

APART void set_up(void) {
  pthread_once(&once, set_up); // @again
  sink++;
}

// Calls `block` from code that no file describes: sub $8,%rsp; call *%rdi; add $8,%rsp; ret.
APART void generate(void) {
  static const char code[] = "\x48\x83\xec\x08\xff\xd7\x48\x83\xc4\x08\xc3";
  int access = PROT_READ | PROT_WRITE | PROT_EXEC;
  void *page = mmap(NULL, sizeof code, access, MAP_PRIVATE | MAP_ANON, -1, 0);
  ((void (*)(void (*)(void)))memcpy(page, code, sizeof code))(block); // @generated
  sink++;
}

int main(int argc, char **argv) {
  const char *way = argv[argc - 1];
  pthread_t thread;
  pthread_mutex_lock(&held); // @first
  sem_init(&empty, 0, 0);
  signal(SIGUSR1, on_signal);
  if (!strcmp(way, "join")) pthread_create(&thread, NULL, finish, NULL);
  puts("ready");
  fflush(stdout);
  litter(400);
  if (!strcmp(way, "block")) block(); // @block
  if (!strcmp(way, "grow")) grow(argc * 2048); // @grow
  if (!strcmp(way, "signal")) raise(SIGUSR1); // @raise
  if (!strcmp(way, "join")) await(thread); // @await
  if (!strcmp(way, "once")) set_up(); // @once
  if (!strcmp(way, "generate")) generate(); // @generate
  return sink;
}
