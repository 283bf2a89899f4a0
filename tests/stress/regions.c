// Constructs that start a team and share out work in one directive.

#include <stdlib.h>

#include "stress.h"

Value parallel_loop(Node node) {
    // With no iteration, GCC has every thread write `last`, which is a race.
    int size = draw_team(&node), count = 1 + draw_count(&node), chunk = draw(&node, 1, 9);
    bool active = draw(&node, 0, 7);
    Value sum = 0, most = 0, last = 0;
#define LOOP(...)                                                                   \
    PRAGMA(omp parallel for num_threads(size) if(active) schedule(__VA_ARGS__)      \
           reduction(+: sum) reduction(max: most) firstprivate(last) lastprivate(last)) \
    for (int i = 0; i < count; i++) {                                               \
        last = work(child(node, i, count));                                         \
        sum += last;                                                                \
        most = last > most ? last : most;                                           \
    }                                                                               \
    break
    switch (draw(&node, 0, 3)) {
    case 0: LOOP(static);
    case 1: LOOP(static, chunk);
    case 2: LOOP(dynamic, chunk);
    case 3: LOOP(guided, chunk);
    }
    return chain(chain(sum, most), last);
}

Value parallel_sections(Node node) {
    int size = draw_team(&node);
    Value sum = 0;
#pragma omp parallel sections num_threads(size) reduction(+ : sum)
    {
#pragma omp section
        sum += work(child(node, 0, 3));
#pragma omp section
        sum += work(child(node, 1, 3));
#pragma omp section
        sum += work(child(node, 2, 3));
    }
    return sum;
}

Value parallel_scan(Node node) {
    // Clang 19's own code crashes on a scan of one iteration, under any runtime.
    int size = draw_team(&node), count = 2 + draw_count(&node);
    Value sum = 0, value = 0, *prefixes = calloc(count, sizeof(Value));
#pragma omp parallel for num_threads(size) reduction(inscan, + : sum)
    for (int i = 0; i < count; i++) {
        sum += work(child(node, i, count));
#pragma omp scan inclusive(sum)
        prefixes[i] = sum;
    }
    for (int i = 0; i < count; i++) value = chain(value, prefixes[i]);
    free(prefixes);
    return value;
}

// One thread cancels in some round, while the others are at any point of it.
Value cancelled_region(Node node) {
    int size = draw_team(&node), count = draw_count(&node), last = draw(&node, 0, 3);
    int canceller = draw(&node, 0, 63);
    Value value = 0;
#pragma omp parallel num_threads(size)
    for (int round = 0; round <= last; round++) {
        if (round == last && omp_get_thread_num() == canceller % omp_get_num_threads()) {
            value = work(child(node, -1, 2));
#pragma omp cancel parallel
        }
#pragma omp for schedule(dynamic)
        for (int i = 0; i < count; i++) {
#pragma omp task
            work(doom(child(node, i, count * 4)));
        }
#pragma omp cancellation point parallel
#pragma omp barrier
    }
    return value;
}

Value league(Node node) {
    int teams = draw(&node, 1, 4), count = draw_count(&node), size = draw_team(&node);
    Value sum = 0;
#pragma omp teams distribute parallel for num_teams(teams) num_threads(size) reduction(+ : sum)
    for (int i = 0; i < count; i++) sum += work(child(node, i, count));
    return sum;
}
