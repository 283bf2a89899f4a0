// The cost of each OpenMP construct, with next to no work inside it. README.md says what counts
// as one operation of each row.
#include <omp.h>
#include <stdlib.h>

#include "harness.h"

enum {
  MOST_THREADS = 4096,
  // Enough that a loop's chunks outweigh the barrier at its end.
  ITERATIONS_PER_THREAD = 1024,
  // Checking every barrier would double the cache lines that cross it.
  BARRIERS_PER_CHECK = 256,
  TREE_DEPTH = 10,
  // The width of the wavefront of dependent tasks.
  CELLS = 64,
  // The exit status that takes a runtime out of a row.
  SCHEDULE_IGNORED = 3,
};

// Counters that share no cache line, nor a pair of lines that the processor fetches together.
static struct { _Alignas(128) long value; } slots[MOST_THREADS];

static long *own_slot(void) { return &slots[omp_get_thread_num()].value; }

// Adds the threads' counters up, and clears them.
static long collect(void) {
  long total = 0;
  check(omp_get_max_threads() <= MOST_THREADS, "too many threads");
  for (int thread = 0; thread < omp_get_max_threads(); thread++) {
    total += slots[thread].value;
    slots[thread].value = 0;
  }
  return total;
}

static long sum_below(long n) { return n * (n - 1) / 2; }

static long parallel(long rounds) {
  for (long round = 0; round < rounds; round++) {
#pragma omp parallel
    ++*own_slot();
  }
  check(collect() == rounds * omp_get_max_threads(), "every thread runs every region");
  return rounds;
}

static long barrier(long rounds) {
#pragma omp parallel
  {
    long *own = own_slot();
    long *neighbours = &slots[(omp_get_thread_num() + 1) % omp_get_num_threads()].value;
    for (long round = 0; round < rounds; round++) {
      bool checked = round % BARRIERS_PER_CHECK == 0;
      if (checked) *own = round + 1;
#pragma omp barrier
      if (checked) check(*neighbours == round + 1, "nobody leaves a barrier early");
    }
  }
  collect();
  return rounds;
}

static long single(long rounds) {
#pragma omp parallel
  {
    long *own = own_slot();
    for (long round = 0; round < rounds; round++) {
#pragma omp single
      ++*own;
    }
  }
  check(collect() == rounds, "one thread runs each single");
  return rounds;
}

static long critical(long rounds) {
  long count = 0;
#pragma omp parallel
  for (long round = 0; round < rounds; round++) {
#pragma omp critical
    count++;
  }
  check(count == rounds * omp_get_max_threads(), "critical sections exclude each other");
  return count;
}

static long reduction(long rounds) {
  long total = 0;
  for (long round = 0; round < rounds; round++) {
#pragma omp parallel reduction(+ : total)
    total += opaque(1);
  }
  check(total == rounds * omp_get_max_threads(), "a reduction has every thread's part");
  return rounds;
}

#define PRAGMA(text) _Pragma(#text)

// Runs `rounds` loops of `length` iterations in one region.
#define SHARED_LOOPS(rounds, length, kind)                                                         \
  PRAGMA(omp parallel) {                                                                           \
    long sum = 0;                                                                                  \
    for (long round = 0; round < rounds; round++) {                                                \
      PRAGMA(omp for schedule(kind))                                                               \
      for (long i = 0; i < length; i++) sum += opaque(i);                                          \
    }                                                                                              \
    *own_slot() = sum;                                                                             \
  }                                                                                                \
  check(collect() == rounds * sum_below(length), "each iteration runs once")

static long dynamic(long rounds) {
  long length = ITERATIONS_PER_THREAD * omp_get_max_threads();
  SHARED_LOOPS(rounds, length, dynamic);
  return rounds * length;
}

// The operation is a whole loop, since runtimes cut it into different numbers of chunks.
static long guided(long rounds) {
  long length = ITERATIONS_PER_THREAD * omp_get_max_threads();
  SHARED_LOOPS(rounds, length, guided);
  return rounds;
}

static long ordered(long rounds) {
  long length = rounds * omp_get_max_threads(), in_turn = 0;
#pragma omp parallel
  {
    long expected = omp_get_thread_num(), threads = omp_get_num_threads();
#pragma omp for ordered schedule(static, 1)
    for (long i = 0; i < length; i++) {
      // A runtime that ignores the chunk size passes the turn once, not in every iteration.
      if (i != expected) _Exit(SCHEDULE_IGNORED);
      expected += threads;
#pragma omp ordered
      in_turn += in_turn == i;
    }
  }
  check(in_turn == length, "ordered blocks run in order");
  return length;
}

static long count_leaves(int depth) {
  if (depth == 0) return opaque(1);
  long left, right;
#pragma omp task shared(left)
  left = count_leaves(depth - 1);
#pragma omp task shared(right)
  right = count_leaves(depth - 1);
#pragma omp taskwait
  return left + right;
}

static long task_tree(long rounds) {
  long leaves = 0;
#pragma omp parallel
#pragma omp single
  for (long round = 0; round < rounds; round++) leaves += count_leaves(TREE_DEPTH);
  check(leaves == rounds << TREE_DEPTH, "taskwait waits for both children");
  return leaves;
}

static long task_producer(long rounds) {
#pragma omp parallel
#pragma omp single
  for (long round = 0; round < rounds; round++) {
#pragma omp task
    *own_slot() += round;
  }
  check(collect() == sum_below(rounds), "each task runs once");
  return rounds;
}

static long task_depend(long rounds) {
#pragma omp parallel
#pragma omp single
  for (long round = 0; round < rounds; round++) {
    for (int cell = 0; cell < CELLS; cell++) {
      long *own = &slots[cell + 1].value, *left = &slots[cell].value;
#pragma omp task depend(in : left[0]) depend(inout : own[0])
      *own += *own == round && (cell == 0 || *left == round + 1);
    }
  }
  for (int cell = 1; cell <= CELLS; cell++) {
    check(slots[cell].value == rounds, "tasks run in the order of their dependences");
    slots[cell].value = 0;
  }
  return rounds * CELLS;
}

const struct row rows[] = {
    {"parallel", parallel},
    {"barrier", barrier},
    {"single", single},
    {"critical", critical},
    {"reduction", reduction},
    {"dynamic", dynamic},
    {"guided", guided},
    {"ordered", ordered},
    {"task-tree", task_tree},
    {"task-producer", task_producer},
    {"task-depend", task_depend},
    {0},
};
