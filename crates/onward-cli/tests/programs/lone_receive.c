// Spins in an MPI call, which is suspected and never proved.
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  puts("ready");
  fflush(stdout);
  return MPI_Recv(&argc, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}
