// Runs until SIGUSR1 warns of the job's end, and succeeds if that signal comes exactly once.
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static volatile sig_atomic_t warnings;

static void count(int signal) { warnings += signal == SIGUSR1; }

int main(int argc, char **argv) {
  int rank;
  signal(SIGUSR1, count);
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) {
    puts("started");
    fflush(stdout);
    while (!warnings) usleep(10000);
    // Time for a second signal to arrive.
    sleep(1);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
  if (warnings != 1) printf("rank %d had %d signals\n", rank, warnings);
  return warnings != 1;
}
