// Stands in for libnccl.so.2. Its calls return at once, and its proxy spins as the real one does.
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

typedef struct { char bytes[128]; } ncclUniqueId;
typedef struct { int rank, size; } Communicator;

static void *ncclProxyProgress(void *unused) {
    for (;;) sched_yield();
}

// It fails unless all of the id has come through.
int ncclCommInitRank(Communicator **made, int size, ncclUniqueId id, int rank) {
    pthread_t proxy;
    pthread_create(&proxy, NULL, ncclProxyProgress, NULL);
    *made = malloc(sizeof **made);
    **made = (Communicator){rank, size};
    return id.bytes[0] != 'i' || id.bytes[127] != 'd';
}

int ncclCommUserRank(Communicator *own, int *rank) { return *rank = own->rank, 0; }
int ncclCommCount(Communicator *own, int *size) { return *size = own->size, 0; }
int ncclAllReduce(void *from, void *to, size_t count, int type, int operation, void *own, void *stream) { return 0; }
int ncclBroadcast(void *from, void *to, size_t count, int type, int root, void *own, void *stream) { return 0; }
int ncclSend(void *from, size_t count, int type, int peer, void *own, void *stream) { return 0; }
int ncclRecv(void *to, size_t count, int type, int peer, void *own, void *stream) { return 0; }
int ncclGroupStart(void) { return 0; }
int ncclGroupEnd(void) { return 0; }
