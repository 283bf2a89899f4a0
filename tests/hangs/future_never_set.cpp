// build: g++ -g -O1 -std=c++20 -pthread $SRC -o $OUT
// run: $OUT
// expect: proved:no-waker
// says: future
// cause: The thread that should keep a promise returns early.
#include <future>
#include <thread>

int main(int argc, char **) {
  std::promise<int> answer;
  std::thread([&] {
    if (argc > 1) answer.set_value(42);
  }).join();
  return answer.get_future().get(); // STUCK
}
