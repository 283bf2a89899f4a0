# build: mkdir site-packages && printf '%s\n' '#include <semaphore.h>' 'sem_t done;'
#   'int inner(void) { return !sem_wait(&done); }' 'int middle(void) { return !inner(); }'
#   'int finish(void) { return !middle(); }' > core.c
#   && gcc -g -shared -fPIC core.c -o site-packages/core.so && rm core.c
# run: python3 $SRC
# expect: suspected:no-waker
# cause: A wheel has lines for its builder's files. The script's line tells the user more.
import ctypes

ctypes.CDLL("site-packages/core.so").finish()  # STUCK
