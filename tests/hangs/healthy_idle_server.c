// build: gcc -g -O2 -pthread $SRC -o $OUT
// run: $OUT
// expect: outlasts
// cause: Not a hang: the pool waits on a semaphore and the initial thread in epoll, and neither is
//   interrupted.
#include <pthread.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

static sem_t requests;

static void *serve(void *arg) { return sem_wait(&requests) ? &requests : NULL; }

int main(void) {
  int link[2], events = epoll_create1(0);
  void *failed;
  socketpair(AF_UNIX, SOCK_STREAM, 0, link);
  if (fork() == 0) _exit(sleep(2) || write(link[1], "x", 1) != 1);
  pthread_t t;
  sem_init(&requests, 0, 0);
  pthread_create(&t, NULL, serve, NULL);
  struct epoll_event event = {EPOLLIN};
  epoll_ctl(events, EPOLL_CTL_ADD, link[0], &event);
  if (epoll_wait(events, &event, 1, -1) != 1) return 1;
  sem_post(&requests);
  return pthread_join(t, &failed) || failed;
}
