// build: mpicc -g -O2 $SRC -o $OUT
// run: mpirun --allow-run-as-root --oversubscribe --mca btl self,vader -np 3 $OUT
// expect: outlasts
// cause: Every look finds all ranks inside MPI, but two of them are never in the same call twice.
#include <mpi.h>

int main(int argc, char **argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (double start = MPI_Wtime(), now = start; rank < 2 && now < start + 3;) {
    double times[2] = {start, MPI_Wtime()};
    if (rank == 0) MPI_Send(times, 2, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
    MPI_Recv(times, 2, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) MPI_Send(times, 2, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
    start = times[0], now = times[1];
  }
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
  return 0;
}
