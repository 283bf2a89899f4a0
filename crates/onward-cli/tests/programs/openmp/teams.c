// Regions, and the constructs that synchronise their threads.
#include "check.h"

enum { MOST = 1024, ROUNDS = 40 };

static void every_size_runs_each_thread_once(void) {
  for (int round = 0; round < ROUNDS; round++) {
    int size = 1 + round * 7 % omp_get_max_threads(), seen[MOST] = {0};
#pragma omp parallel num_threads(size)
    {
      CHECK(omp_get_num_threads() == size && omp_in_parallel() == (size > 1));
      seen[omp_get_thread_num()]++;
    }
    for (int num = 0; num < MOST; num++) CHECK(seen[num] == (num < size));
  }
}

static void barriers_show_every_write(void) {
  static int written[MOST];
#pragma omp parallel
  for (int round = 1, num = omp_get_thread_num(); round <= ROUNDS; round++) {
    written[num] = round;
#pragma omp barrier
    CHECK(written[(num + round) % omp_get_num_threads()] == round);
#pragma omp barrier
  }
}

// A large team hears of regions and barriers through its workers, which must never pass on old
// news.
static void regions_and_barriers_stay_apart_as_the_team_changes(void) {
  static int written[MOST];
  int most = omp_get_max_threads();
  for (int round = 1; round <= ROUNDS; round++) {
    // Each size is used twice, since a worker that has just joined the team hears from the leader.
    int size = round / 2 % 3 ? most - round / 2 * 5 % most : most, barriers = round % 4, seen = 0;
#pragma omp parallel num_threads(size) firstprivate(round)
    for (int step = 1, num = omp_get_thread_num(); step <= barriers; step++) {
      written[num] = 4 * round + step;
#pragma omp barrier
      CHECK(written[size - 1 - num] == 4 * round + step);
#pragma omp barrier
    }
#pragma omp parallel num_threads(size) firstprivate(round)
#pragma omp atomic
    seen += round;
    CHECK(seen == size * round);
  }
}

static void many_captured_variables_arrive(void) {
  for (int odd = 0; odd < 2; odd++) {
    int a = 1, b = 2, c = 3, d = 4, e = 5, f = 6, g = 7;
#pragma omp parallel
    CHECK(a + b + c + d + e == 15);
#pragma omp parallel
    CHECK(a + b + c + d + e + f == 21);
#pragma omp parallel if (odd)
    CHECK(a + b + c + d + e + f + g == 28);
  }
}

static void nested_teams_know_their_ancestors(void) {
  atomic_int leaves = 0;
  omp_set_max_active_levels(2);
#pragma omp parallel num_threads(3)
  {
    int outer = omp_get_thread_num();
#pragma omp parallel num_threads(2)
#pragma omp parallel num_threads(5)
    {
      CHECK(omp_get_level() == 3 && omp_get_active_level() == 2 && omp_get_num_threads() == 1);
      CHECK(omp_get_ancestor_thread_num(1) == outer && omp_get_team_size(2) == 2);
      CHECK(omp_get_ancestor_thread_num(4) == -1 && omp_get_team_size(-1) == -1);
      leaves++;
    }
    CHECK(omp_get_thread_num() == outer);
  }
  omp_set_max_active_levels(1);
  CHECK(leaves == 6);
}

static void one_thread_runs_each_single(void) {
  static atomic_int runs[ROUNDS];
#pragma omp parallel
  for (int round = 0; round < ROUNDS; round++) {
    int copied = -1;
#pragma omp single nowait
    runs[round]++;
#pragma omp single copyprivate(copied)
    copied = round;
    CHECK(copied == round);
  }
  for (int round = 0; round < ROUNDS; round++) CHECK(runs[round] == 1);
}

static void sections_and_masked_blocks_run_once(void) {
  int first = 0, second = 0, masked = 0, last = 0;
#pragma omp parallel
  {
#pragma omp sections lastprivate(last)
    {
#pragma omp section
      first++, last = 1;
#pragma omp section
      second++, last = 2;
    }
#pragma omp masked filter(omp_get_num_threads() - 1)
    masked++;
  }
  CHECK(first == 1 && second == 1 && masked == 1 && last == 2);
}

static void exclusion_loses_no_update(void) {
  long unnamed = 0, named = 0, locked = 0, nested = 0;
  long double wide = 0;
  omp_lock_t lock;
  omp_nest_lock_t nest;
  omp_init_lock(&lock);
  omp_init_nest_lock(&nest);
#pragma omp parallel
  for (int round = 0; round < ROUNDS; round++) {
#pragma omp critical
    unnamed++;
#pragma omp critical(tally)
    named++;
#pragma omp atomic
    wide += 1;
    omp_set_lock(&lock);
    locked++;
    CHECK(!omp_test_lock(&lock));
    omp_unset_lock(&lock);
    omp_set_nest_lock(&nest);
    CHECK(omp_test_nest_lock(&nest) == 2);
#ifndef __clang__ // libomp gives a nest lock to the whole thread.
#pragma omp task if (0) shared(nest)
    CHECK(omp_test_nest_lock(&nest) == 0);
#endif
    omp_unset_nest_lock(&nest);
    nested++;
    omp_unset_nest_lock(&nest);
  }
  long all = (long)ROUNDS * omp_get_max_threads();
  CHECK(unnamed == all && named == all && locked == all && nested == all && wide == all);
}

static void reductions_take_in_every_thread(void) {
  long size = omp_get_max_threads(), sum = 0, most = 0, pair[2] = {0, 0};
#pragma omp parallel reduction(max : most) reduction(+ : pair)
  {
    most = omp_get_thread_num();
    pair[0] = 1, pair[1] = 2;
    for (int round = 1; round <= 5; round++) {
#pragma omp for reduction(+ : sum)
      for (int i = 0; i < 1000; i++) sum += i;
      CHECK(sum == round * 499500L);
#pragma omp barrier
    }
  }
  CHECK(most == size - 1 && pair[0] == size && pair[1] == 2 * size);
}

static void a_reduction_ends_before_any_thread_goes_on(void) {
  long sum = 0, count = 0, tasks = 0;
#pragma omp parallel
  for (int round = 1; round <= ROUNDS / 2; round++) {
#pragma omp task
#pragma omp atomic
    tasks++;
#pragma omp for reduction(+ : sum)
    for (int i = 0; i < 1000; i++) sum += i;
    CHECK(sum == round * 499500L);
#pragma omp for reduction(+ : count)
    for (int i = 0; i < 1000; i++) count++;
    CHECK(count == round * 1000);
  }
  CHECK(tasks == omp_get_max_threads() * ROUNDS / 2);
}

static int mine;
#pragma omp threadprivate(mine)

static void threadprivate_values_last(void) {
#pragma omp parallel
  mine = omp_get_thread_num() + 1;
#pragma omp parallel if (0)
  CHECK(mine == 1);
#pragma omp parallel
  CHECK(mine == omp_get_thread_num() + 1);
#pragma omp parallel copyin(mine)
  CHECK(mine == 1);
}

static void a_league_runs_each_team_once(void) {
  int seen[9] = {0}, sum = 0;
#pragma omp teams num_teams(9) thread_limit(2) reduction(+ : sum)
  {
    seen[omp_get_team_num()]++;
    sum += omp_get_num_teams();
#pragma omp parallel num_threads(3)
    CHECK(omp_get_num_threads() == 2 && omp_get_level() == 1);
  }
  for (int team = 0; team < 9; team++) CHECK(seen[team] == 1);
  CHECK(sum == 81);
}

int main(int argc, char **argv) {
  CASE(every_size_runs_each_thread_once);
  CASE(barriers_show_every_write);
  CASE(regions_and_barriers_stay_apart_as_the_team_changes);
  CASE(many_captured_variables_arrive);
  CASE(nested_teams_know_their_ancestors);
  CASE(one_thread_runs_each_single);
  CASE(sections_and_masked_blocks_run_once);
  CASE(exclusion_loses_no_update);
  CASE(reductions_take_in_every_thread);
  CASE(a_reduction_ends_before_any_thread_goes_on);
  CASE(threadprivate_values_last);
  CASE(a_league_runs_each_team_once);
}
