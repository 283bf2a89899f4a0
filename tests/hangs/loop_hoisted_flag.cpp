// build: g++ -g -O2 -pthread $SRC -o $OUT
// run: $OUT
// expect: proved:endless-loop
// says: read once, before the loop
// cause: The flag is a plain bool, so the compiler reads it once, before the loop, and the later
//   write is never seen.
#include <chrono>
#include <thread>

bool loaded;
volatile long spins;

int main() {
  std::thread loader([] {
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
    loaded = true;
  });
  while (!loaded) spins = spins + 1; // STUCK
  loader.join();
}
