// build: gcc -g -O2 -pthread $SRC -o $OUT
// run: $OUT
// expect: finishes
// cause: Not a hang: the reader holds the write end, but a copy of that is under way to a child
//   that uses it later.
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

int main(void) {
  int link[2], ends[2];
  char byte = 'x';
  union {
    struct cmsghdr header;
    char room[CMSG_SPACE(sizeof(int))];
  } control = {{CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS}};
  struct iovec data = {&byte, 1};
  struct msghdr message = {
      .msg_iov = &data, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control};
  socketpair(AF_UNIX, SOCK_STREAM, 0, link);
  if (fork() == 0) {
    sleep(2);
    recvmsg(link[1], &message, 0);
    memcpy(&ends[1], CMSG_DATA(&control.header), sizeof(int));
    _exit(write(ends[1], &byte, 1) != 1);
  }
  if (pipe(ends)) return 1;
  memcpy(CMSG_DATA(&control.header), &ends[1], sizeof(int));
  return sendmsg(link[0], &message, 0) != 1 || read(ends[0], &byte, 1) != 1;
}
