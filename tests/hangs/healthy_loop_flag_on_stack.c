// build: gcc -g -O0 -pthread $SRC -o $OUT
// run: $OUT
// expect: outlasts
// cause: Not a hang: main polls its own local variable, which another thread reaches through the
//   address of its neighbour.
#include <pthread.h>
#include <stddef.h>
#include <unistd.h>

struct request { volatile int served; int ticket; };

static void *serve(void *ticket) {
  sleep(3);
  ((struct request *)((char *)ticket - offsetof(struct request, ticket)))->served = 1;
  return NULL;
}

static void submit(int *ticket) {
  pthread_t server;
  pthread_create(&server, NULL, serve, ticket);
}

int main(void) {
  struct request request = {0, 1};
  submit(&request.ticket);
  while (!request.served) {}
}
