// build: mpicc.mpich -g -O2 $SRC -o $OUT
// run: mpirun.mpich -np 2 $OUT
// expect: outlasts
// cause: Not a hang: every look finds rank 0 inside MPI, where it only reads the clock.
#include <mpi.h>

int main(int argc, char **argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (double end = MPI_Wtime() + 5; rank == 0 && MPI_Wtime() < end;) {}
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
}
