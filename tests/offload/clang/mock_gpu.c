// With ../mock_cuda.c, a driver whose GPU runs the host's code. A cubin is a shared library with a
// cubin's header, and a launch calls its kernel once.
//
// MOCK_ARCH  the GPU's architecture, if not 90
// MOCK_LOG   if set, prints each launch and each limit that is set
// MOCK_HANG  if set, no kernel ends
#define _GNU_SOURCE
#include <dlfcn.h>
#include <elf.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { SUCCESS, INVALID_IMAGE = 200, NOT_FOUND = 500, NOT_READY = 600 };
static int is_running;

int cuDeviceGetAttribute(int *value, int attribute) {
  int architecture = atoi(getenv("MOCK_ARCH") ?: "90");
  switch (attribute) {
  case 16: return *value = 10, SUCCESS;
  case 39: return *value = 2048, SUCCESS;
  case 75: return *value = architecture / 10, SUCCESS;
  case 76: return *value = architecture % 10, SUCCESS;
  }
  return *value = 1, SUCCESS;
}

int cuDeviceGetName(char *name) { return strcpy(name, "Mock"), SUCCESS; }

int cuCtxSetLimit(int limit, size_t bytes) {
  if (getenv("MOCK_LOG")) printf("limit %d is %zu\n", limit, bytes);
  return SUCCESS;
}

int cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, void *kernel, int threads) {
  return *blocks = 2048 / threads, SUCCESS;
}

int cuMemAlloc_v2(void **block, size_t size) { return posix_memalign(block, 256, size); }

// Any address may be in one large allocation.
int cuMemGetAddressRange_v2(size_t *start, size_t *size) {
  return *start = 1, *size = -2, SUCCESS;
}

#define COPIES(name) \
  int name(void *to, void *from, size_t size) { return memmove(to, from, size), SUCCESS; }
COPIES(cuMemcpyHtoDAsync_v2) COPIES(cuMemcpyDtoHAsync_v2) COPIES(cuMemcpyDtoDAsync_v2)

// The descriptor stays open, so that each module has a name of its own.
int cuModuleLoadData(void **module, const Elf64_Ehdr *image) {
  Elf64_Ehdr header = *image;
  size_t size = header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr);
  header.e_machine = EM_X86_64, header.e_ident[EI_ABIVERSION] = 0, header.e_flags = 0;
  int file = memfd_create("cubin", 0);
  char path[64];
  sprintf(path, "/proc/self/fd/%d", file);
  if (write(file, image, size) < 0 || pwrite(file, &header, sizeof header, 0) < 0) abort();
  return (*module = dlopen(path, RTLD_LAZY)) ? SUCCESS : INVALID_IMAGE;
}

int cuModuleGetFunction(void **kernel, void *module, const char *name) {
  return (*kernel = dlsym(module, name)) ? SUCCESS : NOT_FOUND;
}

int cuModuleGetGlobal_v2(void **start, size_t *size, void *module, const char *name) {
  Dl_info place;
  const Elf64_Sym *symbol;
  if (!(*start = dlsym(module, name))) return NOT_FOUND;
  dladdr1(*start, &place, (void **)&symbol, RTLD_DL_SYMENT);
  return *size = symbol->st_size, SUCCESS;
}

int cuStreamQuery() { return is_running ? NOT_READY : SUCCESS; }

// A cubin says how many parameters a kernel takes, and a library does not. So the mock takes a fixed
// number through a pipe, which refuses an address that cannot be read.
static void read_parameters(void **pointers, size_t *words, int count) {
  int ends[2];
  if (pipe(ends)) abort();
  for (int i = 0; i < count; i++) {
    void *pointer;
    if (write(ends[1], pointers + i, 8) != 8 || read(ends[0], &pointer, 8) != 8) break;
    if (write(ends[1], pointer, 8) != 8 || read(ends[0], words + i, 8) != 8) break;
  }
  close(ends[0]), close(ends[1]);
}

int cuLaunchKernel(void (*kernel)(), int teams, int y, int z, int threads, int height, int depth,
                   int shared, void *stream, void **parameters) {
  if (getenv("MOCK_HANG")) return is_running = 1, SUCCESS;
  size_t w[12] = {0};
  read_parameters(parameters, w, 12);
  if (getenv("MOCK_LOG")) {
    printf("%d x %d, %d shared", teams, threads, shared);
    size_t *environment = (size_t *)w[0];
    if (environment) printf(", counters %zu, buffer at +%zu", *environment, environment[1] - w[0]);
    puts("");
  }
  kernel(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10], w[11]);
  return SUCCESS;
}
