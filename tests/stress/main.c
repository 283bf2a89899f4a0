// stress SEED...         prints a line for each program: its seed, its value and one of its leaves
// stress SEED:pause:LEAF  sleeps at that leaf, long enough for the doctor to look twice
// stress SEED:hang:LEAF   deadlocks at that leaf

#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "stress.h"

enum { MOST_THREADS = 64, PAUSE_MICROSECONDS = 700000 };

static char action[8];
static uint64_t chosen_leaf, lowest_leaf;

static omp_lock_t lock;
static omp_nest_lock_t nest_lock;
static Value tallies[4];  // Each under a different kind of lock.

void fail(const char *condition) {
    fprintf(stderr, "broken: %s\n", condition);
    abort();
}

// A number of iterations or tasks: often fewer than the threads, and at times many more.
int draw_count(Node *node) { return draw(node, 0, draw(node, 0, 3) ? 12 : 300); }

// The size of a team. What is left of the node's threads goes to the teams nested in it.
int draw_team(Node *node) {
    int most = node->threads, size = draw(node, 0, 2) ? draw(node, 1, most) : most;
    node->threads = most / size;
    return size;
}

// An addition that is likely to be lost unless the caller's lock works.
static void tally(Node node, int which) {
    Value before = tallies[which];
    if (!draw(&node, 0, 63)) sched_yield();
    tallies[which] = before + node.seed;
}

static void tally_under_lock(Node node) {
    switch (draw(&node, 0, 15)) {
    case 0:
#pragma omp critical
        tally(node, 0);
        break;
    case 1:
#pragma omp critical(named)
        tally(node, 1);
        break;
    case 2:
        if (!omp_test_lock(&lock)) omp_set_lock(&lock);
        tally(node, 2);
        omp_unset_lock(&lock);
        break;
    case 3:
        omp_set_nest_lock(&nest_lock);
        REQUIRE(node, omp_test_nest_lock(&nest_lock) == 2);
        omp_unset_nest_lock(&nest_lock);
        tally(node, 3);
        omp_unset_nest_lock(&nest_lock);
    }
}

static Value leaf(Node node) {
    if (node.doomed) return 0;
    uint64_t lowest = __atomic_load_n(&lowest_leaf, __ATOMIC_RELAXED);
    while (node.seed < lowest &&
           !__atomic_compare_exchange_n(&lowest_leaf, &lowest, node.seed, false, __ATOMIC_RELAXED,
                                        __ATOMIC_RELAXED)) {
    }
    if (node.seed == chosen_leaf && !strcmp(action, "pause")) usleep(PAUSE_MICROSECONDS);
    if (node.seed == chosen_leaf && !strcmp(action, "hang")) deadlock(node);
    tally_under_lock(node);
    return mix(node.seed);
}

Value work(Node node) {
    static Value (*const constructs[])(Node) = {
        region,           region,       region,     parallel_loop,  parallel_sections,
        parallel_scan,    waited_tasks, task_group, task_reduction, task_loop,
        cancelled_region, task_graph,   task_graph, detached_task,  cancelled_tasks,
    };
    if (node.depth <= 0) return leaf(node);
    Value (*construct)(Node) = constructs[draw(&node, 0, COUNT(constructs) - 1)];
    return construct(node);
}

static Value program(uint64_t seed) {
    Node node = {.seed = seed};
    node.depth = draw(&node, 2, 4);
    node.threads = draw(&node, 1, draw(&node, 0, 1) ? 8 : MOST_THREADS);
    memset(tallies, 0, sizeof tallies);
    lowest_leaf = UINT64_MAX;

    Value value = draw(&node, 0, 9) ? region(node) : league(node);
    value = chain(value, work(child(node, 0, 1)));
    node.depth = 0;
    value = chain(value, work(node));  // Every program has a leaf.
    for (unsigned i = 0; i < COUNT(tallies); i++) value = chain(value, tallies[i]);
    return value;
}

int main(int count, char **words) {
    omp_init_lock(&lock);
    omp_init_nest_lock(&nest_lock);
    omp_set_max_active_levels(omp_get_supported_active_levels());
    for (int i = 1; i < count; i++) {
        uint64_t seed;
        action[0] = '\0';
        if (sscanf(words[i], "%" SCNu64 ":%7[a-z]:%" SCNx64, &seed, action, &chosen_leaf) < 1)
            fail("each argument starts with a seed");
        Value value = program(seed);
        printf("%" PRIu64 " %" PRIx64 " %" PRIx64 "\n", seed, value, lowest_leaf);
        fflush(stdout);
    }
}
