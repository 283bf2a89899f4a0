// `target` loops of the forms that Onward rewrites, and of forms close to them that it must not.
// Each function checks its result, for lengths around those of a warp, a team and a whole GPU.
#include <assert.h>
#include <math.h>
#include <omp.h>
#include <stdlib.h>

#define PRAGMA(...) _Pragma(#__VA_ARGS__)
#define LOOP(...) PRAGMA(omp target teams distribute parallel for __VA_ARGS__)
enum { MOST = 1000003, BINS = 7 };

static int *runs;

static void ran_once(int n) {
  for (int i = 0; i < MOST; i++) assert(runs[i] == (i < n)), runs[i] = 0;
}

static long triangle(long n) { return n > 0 ? n * (n - 1) / 2 : 0; }

// These get a lane for each iteration.

static void lanes_signed(int n, int *runs) {
  LOOP(map(runs[:MOST]))
  for (int i = -5; i < n - 5; i++) runs[i + 5] += !omp_is_initial_device();
  ran_once(n);
}

static void lanes_downwards(long n, int *runs) {
  LOOP(map(runs[:MOST]))
  for (long i = 3 * n; i > 0; i -= 3) runs[i / 3 - 1]++;
  ran_once(n);
}

static void lanes_collapsed(int n, int *runs) {
  int rows = n / 13;
  LOOP(simd collapse(2) map(runs[:MOST]))
  for (int y = 0; y < rows; y++)
    for (int x = 0; x < 13; x++) runs[y * 13 + x]++;
  ran_once(rows * 13);
}

static void lanes_cube(int n, int *runs) {
  int planes = n / 35, x = -1, y = -1, z = -1;
  long sum = 0;
  LOOP(simd collapse(3) reduction(+ : sum) lastprivate(x, y, z) map(runs[:MOST]))
  for (z = 0; z < planes; z++)
    for (y = 0; y < 5; y++)
      for (x = 1; x < 8; x++) runs[z * 35 + y * 7 + x - 1]++, sum += z * 35 + y * 7 + x - 1;
  assert(sum == triangle(planes * 35) && (planes == 0 || (x == 8 && y == 5 && z == planes)));
  ran_once(planes * 35);
}

static void lanes_one_team(int n, int *runs) {
  PRAGMA(omp target parallel for map(runs[:MOST]))
  for (int i = 0; i < n; i++) runs[i]++;
  ran_once(n);
}

static void lanes_sum(int n) {
  double sum = 0.5;
  LOOP(reduction(+ : sum) num_teams(3000))
  for (int i = 0; i < n; i++) sum += i;
  assert(sum == 0.5 + triangle(n));
}

static void lanes_subnormal_sum(int n) {
  float sum = 0x1p-149f;
  LOOP(reduction(+ : sum))
  for (int i = 0; i < n; i++) sum += 0x1p-149f;
  assert(sum == 0x1p-149f * (1 + fmaxf(n, 0)));
}

static void lanes_product(int n) {
  double product = 3;
  LOOP(reduction(* : product))
  for (int i = 0; i < n; i++) product *= i == 0 || i == n / 2 || i == n - 1 ? 2 : 1;
  assert(product == 3 << (n < 0 ? 0 : n < 3 ? n : 3));
}

static void lanes_many_reductions(int n) {
  double highest = -1e9;
  float count = 2;
  int lowest = 5;
  unsigned long odd = 0, expected = 0;
  LOOP(reduction(max : highest) reduction(+ : count) reduction(min : lowest) reduction(^ : odd))
  for (int i = 0; i < n; i++) {
    highest = fmax(highest, i - 2e6), count++, odd ^= i * 0x100000001ul;
    if (-i < lowest) lowest = -i;
  }
  for (int i = 0; i < n; i++) expected ^= i * 0x100000001ul;
  assert(odd == expected);
  assert(n > 0 ? highest == n - 1 - 2e6 && count == n + 2 && lowest == 1 - n
               : highest == -1e9 && count == 2 && lowest == 5);
}

static void lanes_last(int n) {
  int last = -1;
  LOOP(lastprivate(last))
  for (int i = 0; i < n; i++) last = 3 * i;
  assert(n <= 0 || last == 3 * (n - 1));
}

PRAGMA(omp declare target)
__attribute__((noipa)) static int through_memory(int *given, int i) {
  int own[8];
  for (int k = 0; k < 8; k++) own[(k + i) % 8] = given[k];
  return own[i % 8];
}

__attribute__((noipa)) static void count_in(int *counts, int bin) {
  PRAGMA(omp atomic) counts[bin]++;
  PRAGMA(omp atomic write) counts[BINS] = bin;
}

__attribute__((noinline, const)) static double harmonic(int terms) {
  double sum = 0;
  for (int k = 1; k <= terms; k++) sum += 1.0 / k;
  return sum;
}
PRAGMA(omp end declare target)

static void lanes_own_atomics(int n, int *runs) {
  LOOP(map(runs[:MOST]))
  for (int i = 0; i < n; i++) {
    int counts[BINS + 1] = {0};
    count_in(counts, i % BINS), count_in(counts, i % BINS);
    runs[i] += counts[i % BINS] == 2 && counts[BINS] == i % BINS;
  }
  ran_once(n);
}

static void lanes_team_numbers(int n, int *runs) {
  LOOP(num_teams(4) map(runs[:MOST]))
  for (int i = 0; i < 4 * (n / 4); i++)
    runs[i] += omp_get_num_teams() == 4 && omp_get_team_num() == i / (n / 4);
  ran_once(4 * (n / 4));
}

static void lanes_optional_total(int n, double *total) {
  PRAGMA(omp target parallel map(total[:total != 0])) {
    double sum = 0;
    PRAGMA(omp for nowait)
    for (int i = 0; i < n; i++) sum += i;
    if (total) {
      PRAGMA(omp atomic) *total += sum;
    }
  }
  assert(!total || *total == triangle(n));
}

static void lanes_own_arrays(int n, int *runs) {
  LOOP(map(runs[:MOST]))
  for (int i = 0; i < n; i++) {
    int given[8];
    for (int k = 0; k < 8; k++) given[k] = i + k;
    runs[i] += through_memory(given, i) == i && fabs(sin(i * 1e9) + sin(i * -1e9)) < 1e-9;
  }
  ran_once(n);
}

static void lanes_histogram(int n) {
  double weights[BINS] = {0};
  float debts[BINS] = {0};
  int counts[BINS] = {0};
  LOOP(map(weights, debts, counts))
  for (int i = 0; i < n; i++) {
    PRAGMA(omp atomic) weights[i % BINS] += i % 2 + 0.25;
    PRAGMA(omp atomic) debts[i % BINS] -= i % 2;
    PRAGMA(omp atomic) counts[i % BINS]++;
  }
  for (int i = 0; i < n; i++)
    weights[i % BINS] -= i % 2 + 0.25, debts[i % BINS] += i % 2, counts[i % BINS]--;
  for (int bin = 0; bin < BINS; bin++) assert(!weights[bin] && !debts[bin] && !counts[bin]);
}

static void lanes_nested(int n, int *runs) {
  n = n < 3000 ? n : 3000;
  PRAGMA(omp target teams distribute map(runs[:MOST]))
  for (int row = 0; row < n; row++) {
    long sum = 0;
    PRAGMA(omp parallel for reduction(+ : sum))
    for (int i = 0; i < row; i++) sum += i;
    runs[row] += sum == (long)row * (row - 1) / 2;
  }
  ran_once(n);
}

// It has both forms. The clause picks warps, and so the iterations run in order.
static void lanes_unless_told(int n, int threads, int *runs) {
  n = n < 3000 ? n : 3000;
  PRAGMA(omp target parallel for num_threads(threads) map(runs[:MOST]))
  for (int i = 0; i < n; i++) runs[i] = i == 0 || runs[i - 1];
  ran_once(n);
}

static void lanes_unless_limited(int n) {
  int threads = 0, is_first = 1;
  PRAGMA(omp target parallel for num_threads(64) firstprivate(is_first) reduction(+ : threads))
  for (int i = 0; i < n; i++) threads += is_first, is_first = 0;
  assert(threads <= 64);
}

// These are light kernels, but their threads stay warps.

static void warps_simd(int n) {
  double sum = 0;
  LOOP(simd reduction(+ : sum))
  for (int i = 0; i < n; i++) sum += i;
  assert(sum == triangle(n));
}

static void warps_call_before_loop(int n, int *runs) {
  PRAGMA(omp target parallel map(runs[:MOST])) {
    double weight = harmonic(n % 1000 + 1000);
    PRAGMA(omp for nowait)
    for (int i = 0; i < n; i++) runs[i] += weight > 7;
  }
  ran_once(n);
}

static void warps_triangle(int n, int *runs) {
  int rows = sqrt(fmax(n, 0));
  LOOP(collapse(2) map(runs[:MOST]))
  for (int y = 0; y < rows; y++)
    for (int x = 0; x < y; x++) runs[y * (y - 1) / 2 + x]++;
  ran_once(triangle(rows));
}

static void warps_numbered(int n) {
  int strays = 0;
  LOOP(reduction(+ : strays) thread_limit(5))
  for (int i = 0; i < n; i++)
    strays += omp_get_thread_num() >= omp_get_num_threads() || omp_get_num_threads() != 5 ||
              omp_get_team_num() >= omp_get_num_teams();
  assert(strays == 0);
}

static void warps_counted(int n, int *runs) {
  int threads = 0;
  PRAGMA(omp target teams num_teams(1) thread_limit(64) map(threads, runs[:MOST]))
  PRAGMA(omp parallel reduction(+ : threads)) {
    threads++;
    PRAGMA(omp for nowait)
    for (int i = 0; i < n; i++) runs[i]++;
  }
  assert(threads > 0 && threads <= 64);
  ran_once(n);
}

static void warps_barrier(int n, int *runs) {
  PRAGMA(omp target parallel num_threads(3) map(runs[:MOST])) {
    PRAGMA(omp for)
    for (int i = 0; i < n; i++) runs[i] = 5;
    PRAGMA(omp for)
    for (int i = 0; i < n; i++) runs[n - 1 - i] -= 4;
  }
  ran_once(n);
}

static void warps_capture(int n, int *runs) {
  n = n < 3000 ? n : 3000;
  double next = 0;
  LOOP(map(next, runs[:MOST]))
  for (int i = 0; i < n; i++) {
    double mine;
    PRAGMA(omp atomic capture) mine = next++;
    runs[(int)mine]++;
  }
  ran_once(n);
}

static void warps_serial(int n, int *runs) {
  PRAGMA(omp target teams distribute num_teams(9000) map(runs[:MOST]))
  for (int i = 0; i < n; i++) runs[i] += omp_get_num_teams() <= 9000 && omp_get_num_threads() == 1;
  ran_once(n);
}

// These need GCC's device library.

static void library_critical(int n) {
  n = n < 3000 ? n : 3000;
  int count = 0;
  LOOP(map(count))
  for (int i = 0; i < n; i++) {
    PRAGMA(omp critical) count++;
  }
  assert(count == fmax(n, 0));
}

static void library_heap(int n, int *runs) {
  n = n < 3000 ? n : 3000;
  LOOP(map(runs[:MOST]))
  for (int i = 0; i < n; i++) {
    int *given = calloc(8, sizeof *given);
    runs[i] += !through_memory(given, i);
    free(given);
  }
  ran_once(n);
}

int main(void) {
  runs = calloc(MOST, sizeof *runs);
  const int lengths[] = {-3, 0, 1, 2, 31, 33, 257, 4099, MOST};
  for (const int *n = lengths; n < lengths + sizeof lengths / sizeof *n; n++) {
    lanes_signed(*n, runs), lanes_downwards(*n, runs), lanes_collapsed(*n, runs);
    lanes_cube(*n, runs), lanes_one_team(*n, runs);
    lanes_sum(*n), lanes_subnormal_sum(*n), lanes_product(*n);
    lanes_many_reductions(*n), lanes_last(*n), lanes_own_arrays(*n, runs), lanes_histogram(*n);
    lanes_nested(*n, runs), lanes_unless_told(*n, 1 + (*n > MOST), runs);
    lanes_own_atomics(*n, runs), lanes_team_numbers(*n, runs), lanes_unless_limited(*n);
    lanes_optional_total(*n, 0), lanes_optional_total(*n, &(double){0});
    warps_call_before_loop(*n, runs);
    warps_simd(*n), warps_numbered(*n), warps_counted(*n, runs), warps_barrier(*n, runs);
    warps_triangle(*n, runs), warps_capture(*n, runs), warps_serial(*n, runs);
    library_critical(*n), library_heap(*n, runs);
  }
}
