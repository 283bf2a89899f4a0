// build: gcc -g -O2 -pthread $SRC -o $OUT && objcopy --only-keep-debug --compress-debug-sections
//   $OUT $OUT.debug && objcopy --strip-all --add-gnu-debuglink=$OUT.debug $OUT
// run: $OUT
// expect: proved:self-deadlock
// says: accounts\[2\]\.lock
// cause: A stripped program, whose debug information lies in a file beside it, transfers from an
//   account to itself.
#include <pthread.h>

static struct account {
  long balance;
  pthread_mutex_t lock;
} accounts[4];

__attribute__((noinline)) void transfer(int from, int to, long amount) {
  pthread_mutex_lock(&accounts[from].lock);
  pthread_mutex_lock(&accounts[to].lock); // STUCK
  accounts[from].balance -= amount;
  accounts[to].balance += amount;
  pthread_mutex_unlock(&accounts[to].lock);
  pthread_mutex_unlock(&accounts[from].lock);
}

int main(int argc, char **argv) {
  transfer(2, argc + 1, 10);
}
