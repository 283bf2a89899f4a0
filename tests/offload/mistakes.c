// Makes the mistake that its argument names. Each must end the program with one message.
#include <openacc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv) {
  static char data[100];
  const char *mistake = argv[1];
  if (!strcmp(mistake, "absent")) {
#pragma acc parallel present(data)
    data[0] = 1;
  } else if (!strcmp(mistake, "partly-present")) {
    acc_copyin(data, 40);
#pragma acc update self(data[0 : 100])
  } else if (!strcmp(mistake, "overlap")) {
#pragma acc data copy(data[0 : 60])
#pragma acc parallel copy(data[50 : 50])
    data[50] = 1;
  } else if (!strcmp(mistake, "unknown-device")) {
    acc_set_device_num(99, acc_device_not_host);
  } else if (!strcmp(mistake, "exhausted")) {
    size_t size = (size_t)1 << 44;
    char *vast = mmap(0, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (acc_malloc(size)) abort();
#pragma acc enter data create(vast[0 : size])
  } else if (!strcmp(mistake, "fault")) {
    char *nowhere = (char *)(size_t)(8 * argc);
#pragma acc parallel deviceptr(nowhere)
    *nowhere = 1;
  } else if (!strcmp(mistake, "fork")) {
    acc_copyin(data, 100);
    int status;
    if (fork() == 0) acc_copyout(data, 100), _exit(0);
    wait(&status);
    acc_copyout(data, 100);
    return WEXITSTATUS(status);
  }
}
