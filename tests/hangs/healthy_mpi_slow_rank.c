// build: mpicc -g -O2 $SRC -o $OUT
// run: mpirun --allow-run-as-root --oversubscribe --mca btl self,vader -np 3 $OUT
// expect: outlasts
// cause: The others wait in different calls while rank 1 computes and then sleeps, each for longer
//   than --stall.
#include <mpi.h>
#include <unistd.h>

int main(int argc, char **argv) {
  int rank, value = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 1) {
    for (double start = MPI_Wtime(); MPI_Wtime() < start + 2.5;) value++;
    usleep(2500000);
    MPI_Send(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
  } else if (rank == 0) {
    MPI_Recv(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
  return 0;
}
