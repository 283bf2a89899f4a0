// Loads each library that is named, binding lazily, and calls the last one's `main`.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv) {
  void *library = NULL;
  for (int i = 1; i < argc; i++) {
    library = dlopen(argv[i], RTLD_LAZY | RTLD_DEEPBIND);
    if (!library) return puts(dlerror()), 1;
  }
  return ((int (*)(void))dlsym(library, "main"))();
}
