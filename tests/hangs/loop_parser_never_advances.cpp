// build: g++ -g -O2 $SRC -o $OUT
// run: $OUT
// expect: proved:endless-loop
// cause: The search starts again at the comma that it has just found.
#include <string>

int main(int, char **arguments) {
  std::string line = std::string(arguments[0]) + ",alpha,beta";
  unsigned fields = 1;
  for (size_t at = 0; (at = line.find(',', at)) != std::string::npos;) fields++; // STUCK
  return fields == 0;
}
