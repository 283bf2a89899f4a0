// build: mpicc -g -O2 $SRC -o $OUT
// run: mpirun --allow-run-as-root --oversubscribe --mca btl self,vader --mca mpi_yield_when_idle 1 -np 1 $OUT
// expect: suspected:stalled
// cause: A program that needs two ranks is started with one, and has spawned no other job.
#include <mpi.h>

int main(int count, char **arguments) {
    int value;
    MPI_Init(&count, &arguments);
    MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); // STUCK
    return MPI_Finalize();
}
