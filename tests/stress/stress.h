// Random OpenMP programs. A seed stands for a tree of constructs, which these files walk, so one
// compilation serves any number of programs. scripts/stress.py runs them.
//
// Each construct gives a value that depends on all the work below it, and on its order where
// OpenMP promises one, but never on the number of threads. Compiled without -fopenmp, the same
// files are therefore the oracle.

#include <omp.h>
#include <stdbool.h>
#include <stdint.h>

typedef uint64_t Value;

// A place in the tree.
typedef struct {
    uint64_t seed;
    int depth;    // How many more constructs may nest here.
    int threads;  // How many threads a team that starts here may have, with its nested teams.
    bool doomed;  // Cancellation may cut this work short, so nothing may rely on it.
} Node;

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define PRAGMA(words) _Pragma(#words)
#define REQUIRE(node, condition) ((node).doomed || (condition) ? (void)0 : fail(#condition))

// SplitMix64's finaliser.
static inline Value mix(Value x) {
    x += 0x9e3779b97f4a7c15;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return x ^ x >> 31;
}

// Joins two values so that their order matters.
static inline Value chain(Value before, Value next) { return mix(before) + next; }

static inline void add(Value *sum, Value value) {
#pragma omp atomic
    *sum += value;
}

// The node's next choice, from low to high inclusive.
static inline int draw(Node *node, int low, int high) {
    node->seed = mix(node->seed);
    return low + node->seed % (high - low + 1);
}

// One of `count` children. About two of them nest further, which bounds the program's size.
static inline Node child(Node node, uint64_t index, int count) {
    node.seed = chain(node.seed, mix(index));
    node.depth = draw(&node, 1, count) <= 2 ? node.depth - 1 : 0;
    return node;
}

static inline Node doom(Node node) {
    node.doomed = true;
    return node;
}

// main.c
Value work(Node);  // Any construct that one thread can start, or a leaf.
void fail(const char *condition);
int draw_count(Node *);
int draw_team(Node *);

// regions.c
Value parallel_loop(Node), parallel_sections(Node), parallel_scan(Node), cancelled_region(Node);
Value league(Node);

// worksharing.c
Value region(Node);

// tasks.c
Value waited_tasks(Node), task_group(Node), task_reduction(Node), task_loop(Node);
Value task_graph(Node), detached_task(Node), cancelled_tasks(Node);

// deadlocks.c
void deadlock(Node);
