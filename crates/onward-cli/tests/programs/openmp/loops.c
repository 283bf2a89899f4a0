// Worksharing loops, as the compilers call for them.
#include <limits.h>

#include "check.h"

#define PRAGMA(text) _Pragma(#text)

enum { MOST = 5000 };

static atomic_int hits[MOST];

static void expect_hits(int count) {
  for (int i = 0; i < MOST; i++) CHECK(atomic_exchange(&hits[i], 0) == (i < count));
}

// Runs `count` iterations from `first` in steps of `step`, and checks the last one's value too.
#define COVER(type, first, test, step, count, ...)                                                 \
  do {                                                                                             \
    type start = (first), end = (type)(start + (type)(count) * (type)(step)), last = start;        \
    PRAGMA(omp parallel for schedule(__VA_ARGS__) firstprivate(last) lastprivate(last))            \
    for (type i = start; i test end; i += (step)) {                                                \
      hits[((step) > 0 ? i - start : start - i) / ((step) > 0 ? (step) : -(step))]++;              \
      last = i;                                                                                    \
    }                                                                                              \
    expect_hits(count);                                                                            \
    CHECK((count) == 0 || last == (type)(end - (type)(step)));                                     \
  } while (0)

#define COVER_EACH_TYPE(count, ...)                                                                \
  COVER(int, -17, <, 3, count, __VA_ARGS__);                                                       \
  COVER(int, INT_MAX - (count), <, 1, count, __VA_ARGS__);                                         \
  COVER(int, INT_MIN + 2 * (count), >, -2, count, __VA_ARGS__);                                    \
  COVER(unsigned, UINT_MAX - (count), <, 1, count, __VA_ARGS__);                                   \
  COVER(long, LONG_MAX - 5L * (count), <, 5, count, __VA_ARGS__);                                  \
  COVER(long, LONG_MIN + (count), >, -1, count, __VA_ARGS__);                                      \
  COVER(unsigned long, ULONG_MAX - (count), <, 1, count, __VA_ARGS__);                             \
  COVER(unsigned long, ULONG_MAX, >, -7, count, __VA_ARGS__)

static void every_schedule_runs_each_iteration_once(void) {
  static const int counts[] = {0, 1, 7, MOST};
  for (int size = 0; size < 4; size++) {
    int count = counts[size];
    COVER_EACH_TYPE(count, dynamic);
    COVER_EACH_TYPE(count, monotonic : dynamic, 3);
    COVER_EACH_TYPE(count, guided, 2);
    for (omp_sched_t kind = omp_sched_static; kind <= omp_sched_auto; kind++) {
      omp_set_schedule(kind, size * 2);
      COVER_EACH_TYPE(count, runtime);
    }
    COVER(int, -17, <, 3, count, static);
    COVER(int, -17, <, 3, count, static, 1);
    COVER(long, 40, >, -2, count, static, 9);
  }
}

// One thread runs all the loops before the others have begun the first.
static void a_thread_can_run_any_distance_ahead(void) {
  enum { LOOPS = 100, LENGTH = MOST / LOOPS };
  atomic_int finished = 0;
#pragma omp parallel
  {
    if (omp_get_thread_num() != 0) await(&finished, 1);
    for (int loop = 0; loop < LOOPS; loop++) {
#pragma omp for schedule(dynamic) nowait
      for (int i = 0; i < LENGTH; i++) hits[loop * LENGTH + i]++;
    }
    finished = 1;
  }
  expect_hits(MOST);
}

static void ordered_blocks_run_in_order(void) {
  for (omp_sched_t kind = omp_sched_static; kind <= omp_sched_guided; kind++) {
    int next = 0;
    omp_set_schedule(kind, kind);
#pragma omp parallel for ordered schedule(runtime)
    for (int i = 0; i < 600; i++)
      if (i % 3 != 1) {
#pragma omp ordered
        {
          CHECK(i == next);
          next += i % 3 == 0 ? 2 : 1;
        }
      }
    CHECK(next == 600);
  }
}

// Enough loops, of two to five chunks, that the words which carry the turn are used again.
static void ordered_loops_follow_each_other(void) {
  enum { LOOPS = 60 };
  int next[LOOPS] = {0};
#pragma omp parallel
  for (int loop = 0; loop < LOOPS; loop++) {
#pragma omp for ordered schedule(dynamic) nowait
    for (int i = 0; i < 2 + loop % 4; i++) {
      if (i == 0) sched_yield();
#pragma omp ordered
      CHECK(next[loop]++ == i);
    }
  }
  for (int loop = 0; loop < LOOPS; loop++) CHECK(next[loop] == 2 + loop % 4);
}

// These are so short that workers back off from the loop's counter.
static void tiny_monotonic_chunks_come_once_and_in_order(void) {
  for (long length = 40; length < 1000000; length *= 7) {
    long sum = 0, count = 0, latest = -1;
#pragma omp parallel for schedule(monotonic : dynamic) reduction(+ : sum, count) \
    firstprivate(latest) lastprivate(latest)
    for (long i = 0; i < length; i++) {
      CHECK(i > latest);
      latest = i, sum += i, count++;
    }
    CHECK(count == length && sum == length * (length - 1) / 2 && latest == length - 1);
  }
}

static void a_nest_of_three_waits_in_each_direction(void) {
  enum { SIDE = 7 };
  static long paths[SIDE][SIDE][SIDE];
#pragma omp parallel for ordered(3) schedule(static, 1)
  for (int i = 0; i < SIDE; i++)
    for (int j = 0; j < SIDE; j++)
      for (int k = 0; k < SIDE; k++) {
#pragma omp ordered depend(sink : i - 1, j, k) depend(sink : i, j - 1, k) depend(sink : i, j, k - 1)
        paths[i][j][k] = (i + j + k == 0) + (i ? paths[i - 1][j][k] : 0) +
                         (j ? paths[i][j - 1][k] : 0) + (k ? paths[i][j][k - 1] : 0);
#pragma omp ordered depend(source)
      }
  CHECK(paths[SIDE - 1][SIDE - 1][SIDE - 1] == 17153136); // 18! / (6! 6! 6!)
}

static void a_wavefront_waits_for_its_neighbours(void) {
  enum { SIDE = 24 };
  static long paths[SIDE][SIDE];
#pragma omp parallel for ordered(2) schedule(dynamic)
  for (int i = 0; i < SIDE; i++)
    for (int j = 0; j < SIDE; j++) {
#pragma omp ordered depend(sink : i - 1, j) depend(sink : i, j - 1)
      paths[i][j] = i && j ? paths[i - 1][j] + paths[i][j - 1] : 1;
#pragma omp ordered depend(source)
    }
  CHECK(paths[SIDE - 1][SIDE - 1] == 8233430727600); // 46 choose 23
}

// It has more rows, and more iterations, than one page of the runtime's marks.
static void a_long_nest_waits_for_rows_far_above(void) {
  enum { ROWS = 1200, COLUMNS = 33 };
  static int depth[ROWS][COLUMNS];
#pragma omp parallel for ordered(2) schedule(static, 1)
  for (int i = 0; i < ROWS; i++)
    for (int j = 0; j < COLUMNS; j++) {
#pragma omp ordered depend(sink : i - 4, j) depend(sink : i - 8, j - 1)
      depth[i][j] = i < 4 ? 1 : depth[i - 4][j] + 1;
#pragma omp ordered depend(source)
    }
  for (int i = 0; i < ROWS; i++)
    for (int j = 0; j < COLUMNS; j++) CHECK(depth[i][j] == i / 4 + 1);
}

static void a_scan_gives_each_prefix(void) {
  static int prefix[MOST];
  int sum = 0;
#pragma omp parallel for reduction(inscan, + : sum)
  for (int i = 0; i < MOST; i++) {
    sum += i;
#pragma omp scan inclusive(sum)
    prefix[i] = sum;
  }
  for (int i = 0; i < MOST; i++) CHECK(prefix[i] == i * (i + 1) / 2);
}

// A program that is wrong in this way runs on other runtimes, and later regions must not suffer.
static void a_loop_that_only_one_thread_meets_leaves_no_trace(void) {
#pragma omp parallel
  if (omp_get_thread_num() == omp_get_num_threads() - 1) {
#pragma omp for schedule(dynamic) nowait
    for (int i = 0; i < MOST; i++) hits[i]++;
  }
  expect_hits(MOST);
  COVER(int, 0, <, 1, MOST, dynamic);
}

int main(int argc, char **argv) {
  CASE(every_schedule_runs_each_iteration_once);
  CASE(a_thread_can_run_any_distance_ahead);
  CASE(ordered_blocks_run_in_order);
  CASE(ordered_loops_follow_each_other);
  CASE(tiny_monotonic_chunks_come_once_and_in_order);
  CASE(a_nest_of_three_waits_in_each_direction);
  CASE(a_wavefront_waits_for_its_neighbours);
  CASE(a_long_nest_waits_for_rows_far_above);
#ifndef __INTEL_LLVM_COMPILER // It ignores `scan` outside `simd`, with a warning.
  CASE(a_scan_gives_each_prefix);
#endif
  CASE(a_loop_that_only_one_thread_meets_leaves_no_trace);
}
