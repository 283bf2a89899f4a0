// A host without OpenMP opens and closes a plugin that has it, while the workers are still
// spinning.
#include "check.h"

#ifdef PLUGIN

int count_threads(void) {
  int count = 0;
#pragma omp parallel num_threads(3) reduction(+ : count)
#pragma omp critical(plugin)
  count++;
  return count;
}

#else

#include <dlfcn.h>
#include <pthread.h>

static void *use(void *path) {
  void *plugin = dlopen(path, RTLD_NOW);
  CHECK(plugin);
  CHECK(((int (*)(void))dlsym(plugin, "count_threads"))() == 3);
  CHECK(dlclose(plugin) == 0 && !dlopen(path, RTLD_NOW | RTLD_NOLOAD));
  return NULL;
}

int main(int argc, char **argv) {
  CHECK(argc == 2);
  for (int round = 0; round < 100; round++) {
    // This thread ends, and its workers with it, after the plugin has gone.
    pthread_t thread;
    pthread_create(&thread, NULL, use, argv[1]);
    pthread_join(thread, NULL);
    use(argv[1]);
  }
  while (status_of("Threads:") > 3) sched_yield();
  puts("closed");
}

#endif
