// Under Slurm 22.05's PMIx, the last fence in Open MPI 4.1's MPI_Init waits only for the ranks of
// the same node. A rank that is late there crashes at the first message, so give it time.
#include <mpi.h>
#include <unistd.h>

int MPI_Init(int *argc, char ***argv) {
  int outcome = PMPI_Init(argc, argv);
  usleep(500000);
  return outcome;
}
