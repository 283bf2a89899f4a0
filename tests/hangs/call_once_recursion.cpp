// build: g++ -g -O1 -pthread $SRC -o $OUT
// run: $OUT
// expect: proved:self-deadlock
// cause: The function run by std::call_once logs a line, and logging enters std::call_once on the
//   same flag.
#include <cstdio>
#include <mutex>

static std::once_flag settings_once;
static int verbosity;
void load_settings();

__attribute__((noinline)) void log_line(const char *text) {
  std::call_once(settings_once, load_settings); // STUCK
  if (verbosity > 0) std::puts(text);
}

__attribute__((noinline)) void load_settings() {
  log_line("loading settings");
  verbosity = 1;
}

int main() {
  log_line("starting");
  return 0;
}
