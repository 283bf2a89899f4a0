// Forks three ranks of mock_nccl.c, which pass messages round a ring. Its argument says how.
#include <stddef.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct { char bytes[128]; } ncclUniqueId;
enum { FLOAT = 7, RANKS = 3 };

int ncclCommInitRank(void **, int, ncclUniqueId, int);
int ncclSend(void *, size_t, int, int, void *, void *), ncclRecv(void *, size_t, int, int, void *, void *);
int ncclGroupStart(void), ncclGroupEnd(void);
int cuInit(void), cuCtxSynchronize(void);

int main(int count, char **arguments) {
#define IS(way) !strcmp(arguments[1], way)
    int rank = 0;
    while (rank < RANKS && fork() != 0) ++rank;
    if (rank == RANKS) {
        while (wait(NULL) > 0) {}
        return 0;
    }
    void *world;
    cuInit();
    if (ncclCommInitRank(&world, RANKS, (ncclUniqueId){{'i', [127] = 'd'}}, rank)) return 1;
    int next = (rank + 1) % RANKS, previous = (rank + RANKS - 1) % RANKS;
    int receives_first = IS("receive-first") || IS("staggered") && rank == 1;
    size_t length = IS("small") || IS("receive-first") ? 16 : 1 << 24;
    // A group that has been closed does not hide the order of what follows it.
    ncclGroupStart(), ncclGroupStart(), ncclGroupEnd(), ncclGroupEnd();
    for (int step = 0; step < 3; ++step) {
        if (IS("grouped")) ncclGroupStart(), ncclGroupStart(), ncclGroupEnd();
        if (receives_first) ncclRecv(NULL, length, FLOAT, previous, world, NULL); // early
        ncclSend(NULL, length, FLOAT, next, world, NULL); // send
        if (!receives_first) ncclRecv(NULL, length, FLOAT, previous, world, NULL); // late
        if (IS("grouped")) ncclGroupEnd();
    }
    return cuCtxSynchronize();
}
