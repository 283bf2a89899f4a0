// build: g++ -g -O2 -fopenmp $SRC -o $OUT
// run: $OUT
// expect: proved:wait-cycle
// helps: at a join or a barrier
// cause: A static variable's initialiser has a worksharing loop, which only one thread gets to.
#include <cstdio>
#include <vector>

std::vector<double> make_table() {
  std::vector<double> table(100);
#pragma omp for
  for (int i = 0; i < 100; i++) table[i] = i;
  return table;
}

double look_up(int i) {
  static const auto table = make_table(); // STUCK
  return table[i];
}

int main() {
#pragma omp parallel num_threads(3)
  std::printf("%f\n", look_up(1));
}
