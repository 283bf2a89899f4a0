// build: g++ -g -O2 -pthread $SRC -o $OUT
// run: $OUT
// expect: proved:no-waker
// says: ^thread 0 waits to destroy the condition variable `logger.pending`, because
// cause: At exit, a static object's condition variable is destroyed while a thread waits on it.
#include <condition_variable>
#include <mutex>
#include <thread>

static struct Logger {
  std::mutex mutex;
  std::condition_variable started, pending;

  void start() {
    std::unique_lock<std::mutex> hold(mutex);
    std::thread([this] {
      std::unique_lock<std::mutex> hold(mutex);
      started.notify_one();
      for (;;) pending.wait(hold); // STUCK
    }).detach();
    started.wait(hold);
  }
} logger;

int main() { logger.start(); }
