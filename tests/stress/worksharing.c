// A parallel region whose team takes a random series of steps, with or without barriers between.

#include <limits.h>
#include <stdlib.h>

#include "stress.h"

enum { MOST_STEPS = 12, SIDE = 6 };

// What the team shares for one step. Without a barrier, threads can be many steps apart.
typedef struct {
    Value value;
    Value seen;  // The value as threads saw it after a barrier, when it had to be final.
    Value grid[SIDE][SIDE];
    omp_lock_t lock;
} Step;

// Each step returns whether it ended with a barrier.
typedef bool Action(Node, Step *);

#define BY_SCHEDULE(LOOP)                                                                  \
    int chunk = draw(&node, 1, 9);                                                         \
    switch (draw(&node, 0, 7)) {                                                           \
    case 0: LOOP(static) break;                                                            \
    case 1: LOOP(static, chunk) break;                                                     \
    case 2: LOOP(dynamic) break;                                                           \
    case 3: LOOP(dynamic, chunk) break;                                                    \
    case 4: LOOP(monotonic: dynamic, chunk) break;                                         \
    case 5: LOOP(guided, chunk) break;                                                     \
    case 6: LOOP(auto) break;                                                              \
    case 7:                                                                                \
        omp_set_schedule(draw(&node, omp_sched_static, omp_sched_auto), chunk - 1);        \
        LOOP(runtime)                                                                      \
    }

static bool rising_loop(Node node, Step *step) {
    int count = draw_count(&node), from = draw(&node, -50, 50), by = draw(&node, 1, 3);
#define RISING(...)                                       \
    PRAGMA(omp for schedule(__VA_ARGS__) nowait)          \
    for (int i = from; i < from + count * by; i += by)    \
        add(&step->value, work(child(node, i, count)));
    BY_SCHEDULE(RISING)
    return false;
}

// Its counter does not fit a `long`, for which GCC has other entry points.
static bool falling_loop(Node node, Step *step) {
    int count = draw_count(&node), by = draw(&node, 1, 3);
    unsigned long long from = ULLONG_MAX - draw(&node, 0, 50);
    Value *sum = &step->value;
#define FALLING(...)                                                       \
    PRAGMA(omp for schedule(__VA_ARGS__) reduction(+: sum[0:1]))           \
    for (unsigned long long i = from; i > from - count * by; i -= by)      \
        sum[0] += work(child(node, i, count));
    BY_SCHEDULE(FALLING)
    return true;
}

// Some iterations skip the ordered region.
static bool ordered_loop(Node node, Step *step) {
    long count = draw_count(&node);
#define ORDERED(...)                                      \
    PRAGMA(omp for schedule(__VA_ARGS__) ordered nowait)  \
    for (long i = 0; i < count; i++) {                    \
        Value value = work(child(node, i, count));        \
        if (value % 4 == 0) continue;                     \
        PRAGMA(omp ordered)                               \
        step->value = chain(step->value, value);          \
    }
    BY_SCHEDULE(ORDERED)
    return false;
}

static bool wavefront(Node node, Step *step) {
    int rows = draw(&node, 2, SIDE), columns = draw(&node, 2, SIDE);
    Value(*grid)[SIDE] = step->grid;
#define WAVEFRONT(...)                                                               \
    PRAGMA(omp for schedule(__VA_ARGS__) ordered(2))                                 \
    for (int i = 1; i < rows; i++)                                                   \
        for (int j = 1; j < columns; j++) {                                          \
            Value own = work(child(node, i * SIDE + j, rows * columns));             \
            PRAGMA(omp ordered depend(sink: i - 1, j) depend(sink: i, j - 1))        \
            grid[i][j] = chain(chain(grid[i - 1][j], grid[i][j - 1]), own);          \
            add(&step->value, grid[i][j]);                                           \
            PRAGMA(omp ordered depend(source))                                       \
        }
    BY_SCHEDULE(WAVEFRONT)
    return true;
}

static bool cancelled_loop(Node node, Step *step) {
    int count = 1 + draw_count(&node), wanted = draw(&node, 0, count - 1);
#define SEARCH(...)                                       \
    PRAGMA(omp for schedule(__VA_ARGS__))                 \
    for (int i = 0; i < count; i++) {                     \
        if (i == wanted) {                                \
            step->value = work(child(node, i, 2));        \
            PRAGMA(omp cancel for)                        \
        }                                                 \
        PRAGMA(omp cancellation point for)                \
        work(doom(child(node, i, count * 2)));            \
    }
    BY_SCHEDULE(SEARCH)
    return true;
}

// The lock is held across whole constructs.
static bool locked_loop(Node node, Step *step) {
    int rows = draw(&node, 0, SIDE), columns = draw(&node, 0, SIDE);
#pragma omp for collapse(2) schedule(dynamic) nowait
    for (int i = 0; i < rows; i++)
        for (int j = 0; j < columns; j++) {
            omp_set_lock(&step->lock);
            Value before = step->value;
            step->value = before + work(child(node, i * SIDE + j, rows * columns));
            omp_unset_lock(&step->lock);
        }
    return false;
}

// Nothing waits for these tasks but the next barrier, or the end of the region.
static bool loose_tasks(Node node, Step *step) {
    int count = draw_count(&node);
#pragma omp for schedule(static, 5) nowait
    for (int i = 0; i < count; i++) {
#pragma omp task priority(i % 3)
        add(&step->value, work(child(node, i, count)));
    }
    return false;
}

static bool sections(Node node, Step *step) {
#pragma omp sections nowait
    {
#pragma omp section
        add(&step->value, work(child(node, 0, 3)));
#pragma omp section
        add(&step->value, work(child(node, 1, 3)));
    }
    return false;
}

static bool single(Node node, Step *step) {
#pragma omp single nowait
    add(&step->value, work(child(node, 0, 1)));
    return false;
}

static bool broadcast(Node node, Step *step) {
    Value own = 0;
#pragma omp single copyprivate(own)
    step->value = own = work(child(node, 0, 1));
    REQUIRE(node, own == step->value);
    return true;
}

static bool masked(Node node, Step *step) {
    int thread = draw(&node, 0, 63) % omp_get_num_threads();
#pragma omp masked filter(thread)
    add(&step->value, work(child(node, 0, 1)));
    return false;
}

static void take_step(Node node, Step *step) {
    static Action *const actions[] = {
        rising_loop, rising_loop, falling_loop, ordered_loop, wavefront, cancelled_loop,
        locked_loop, loose_tasks, sections,     single,       broadcast, masked,
    };
    Action *action = actions[draw(&node, 0, COUNT(actions) - 1)];
    if (!action(node, step)) {
        if (draw(&node, 0, 2)) return;
#pragma omp barrier
    }
    Value other = __atomic_exchange_n(&step->seen, step->value, __ATOMIC_RELAXED);
    REQUIRE(node, !other || other == step->value);
}

Value region(Node node) {
    int size = draw_team(&node), level = omp_get_level();
    int count = draw(&node, 1, draw(&node, 0, 3) ? 3 : MOST_STEPS);
    Step *steps = calloc(count, sizeof(Step));
    for (int i = 0; i < count; i++) omp_init_lock(&steps[i].lock);

    node.depth++;  // A step and the work in it count as one level.
#pragma omp parallel num_threads(size)
    {
        int thread = omp_get_thread_num();
        for (int i = 0; i < count; i++) take_step(child(node, i, count), &steps[i]);
        REQUIRE(node, omp_get_thread_num() == thread && thread < size);
    }
    REQUIRE(node, omp_get_level() == level);

    Value value = 0;
    for (Step *step = steps; step < steps + count; step++) {
        REQUIRE(node, !step->seen || step->seen == step->value);
        value = chain(value, step->value);
        omp_destroy_lock(&step->lock);
    }
    free(steps);
    return value;
}
