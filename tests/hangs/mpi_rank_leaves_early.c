// build: mpicc -g -O2 $SRC -o $OUT
// run: mpirun --allow-run-as-root --oversubscribe --mca btl self,vader -np 3 $OUT
// expect: suspected:rank-mismatch
// says: ^rank 1 waits in MPI_Finalize, while ranks 0,2 wait in MPI_Allreduce$
// helps: let a collective decide
// cause: Each rank tests its own residual, so one leaves the loop a step before the others.
#include <mpi.h>

int main(int argc, char **argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (double residual = rank == 1 ? 0.5 : 1, total; residual > 1e-3; residual /= 2)
    MPI_Allreduce(&residual, &total, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  MPI_Finalize(); // STUCK
  return 0;
}
