// build: mpicc -g -O2 $SRC -o $OUT
// run: mpirun --allow-run-as-root --oversubscribe --mca btl self,vader -np 3 $OUT
// expect: named:rank-mismatch
// says: ^rank 2 waits for a signal, while ranks 0-1 wait in MPI_Bcast with rank 2 as root$
// cause: The root waits for a debugger that nobody attaches.
#include <mpi.h>
#include <unistd.h>

int main(int argc, char **argv) {
  int rank, steps = 10;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 2) pause(); // STUCK
  MPI_Bcast(&steps, 1, MPI_INT, 2, MPI_COMM_WORLD);
  MPI_Finalize();
  return 0;
}
