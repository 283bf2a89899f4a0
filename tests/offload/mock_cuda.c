// Stands in for the CUDA driver, with one GPU on which no kernel ever ends. Most functions are
// weak, so that clang/mock_gpu.c can be linked with it and replace some.
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/eventfd.h>

enum { SUCCESS, INVALID_CONTEXT = 201, NOT_FOUND = 500, NOT_READY = 600 };
static int is_running;

#define WEAK __attribute__((weak))
#define RETURNS(status, name) WEAK int name() { return status; }
#define GIVES(type, value, name) WEAK int name(type *result) { return *result = value, SUCCESS; }

// The real driver has these three threads: two that poll, and one for callbacks.
static void *watch(void *milliseconds) {
  struct pollfd event = {eventfd(0, 0), POLLIN};
  for (;;) poll(&event, 1, (long)milliseconds);
}

static void *call_back(void *unused) {
  sem_t *due = malloc(sizeof *due);
  for (sem_init(due, 0, 0);;) sem_wait(due);
}

int cuInit() {
  pthread_t thread;
  return pthread_create(&thread, 0, watch, (void *)-1) ||
         pthread_create(&thread, 0, watch, (void *)100) ||
         pthread_create(&thread, 0, call_back, 0);
}

WEAK int cuLaunchKernel() { return is_running = 1, SUCCESS; }
WEAK int cuStreamQuery() { return is_running ? NOT_READY : SUCCESS; }
WEAK int cuMemAlloc_v2(void **block, size_t size) { return *block = malloc(size), SUCCESS; }
int cuLinkComplete(void *linker, char **image, size_t *size) {
  return *image = "", *size = 1, SUCCESS;
}
int cuGetErrorString(int status, char **text) { return *text = "mock", SUCCESS; }

GIVES(int, 1, cuDeviceGetCount) GIVES(int, 1, cuDeviceGetAttribute)
GIVES(int, 1024, cuFuncGetAttribute) GIVES(size_t, 1, cuStreamCreate)
RETURNS(INVALID_CONTEXT, cuCtxGetDevice) RETURNS(NOT_FOUND, cuModuleGetGlobal_v2)

#define SUCCEEDS(name) RETURNS(SUCCESS, name)
SUCCEEDS(cuCtxGetCurrent) SUCCEEDS(cuCtxSetCurrent) SUCCEEDS(cuDeviceGet) SUCCEEDS(cuDeviceGetName)
SUCCEEDS(cuDeviceGetUuid) SUCCEEDS(cuDevicePrimaryCtxRelease_v2) SUCCEEDS(cuDevicePrimaryCtxRetain)
SUCCEEDS(cuDeviceTotalMem_v2) SUCCEEDS(cuDriverGetVersion) SUCCEEDS(cuEventCreate)
SUCCEEDS(cuEventDestroy_v2) SUCCEEDS(cuEventQuery) SUCCEEDS(cuEventRecord)
SUCCEEDS(cuLaunchCooperativeKernel) SUCCEEDS(cuLinkAddData_v2) SUCCEEDS(cuLinkCreate_v2)
SUCCEEDS(cuLinkDestroy) SUCCEEDS(cuMemFree_v2) SUCCEEDS(cuMemGetAddressRange_v2)
SUCCEEDS(cuMemGetInfo_v2) SUCCEEDS(cuMemcpyDtoDAsync_v2) SUCCEEDS(cuMemcpyDtoHAsync_v2)
SUCCEEDS(cuMemcpyHtoDAsync_v2) SUCCEEDS(cuMemsetD8Async) SUCCEEDS(cuModuleGetFunction)
SUCCEEDS(cuModuleLoadData) SUCCEEDS(cuModuleUnload)
SUCCEEDS(cuOccupancyMaxActiveBlocksPerMultiprocessor) SUCCEEDS(cuPointerGetAttribute)
SUCCEEDS(cuStreamAddCallback) SUCCEEDS(cuStreamDestroy_v2) SUCCEEDS(cuStreamSynchronize)
SUCCEEDS(cuStreamWaitEvent) SUCCEEDS(cuCtxSetLimit)
