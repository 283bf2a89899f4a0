// build: mpicc -g -O2 -fopenmp $SRC -o $OUT
// run: mpirun --allow-run-as-root --oversubscribe --mca btl self,vader -np 3 $OUT
// expect: named:wait-cycle
// says: ^in rank 1, thread . waits for `(cells|halo)_lock`, held by thread
// cause: Only rank 1 has cells to migrate, and there two threads take the same locks in opposite
//   orders.
#include <mpi.h>
#include <omp.h>

static omp_lock_t cells_lock, halo_lock;
static volatile int moved;

__attribute__((noinline)) static void migrate_cells(void) {
  omp_set_lock(&cells_lock);
#pragma omp barrier
  omp_set_lock(&halo_lock); // STUCK
  moved++;
  omp_unset_lock(&halo_lock);
  omp_unset_lock(&cells_lock);
}

__attribute__((noinline)) static void pack_halo(void) {
  omp_set_lock(&halo_lock);
#pragma omp barrier
  omp_set_lock(&cells_lock); // STUCK
  moved--;
  omp_unset_lock(&cells_lock);
  omp_unset_lock(&halo_lock);
}

int main(int argc, char **argv) {
  int rank, provided;
  double energy = 1, total;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  omp_init_lock(&cells_lock);
  omp_init_lock(&halo_lock);
#pragma omp parallel num_threads(2)
  if (rank == 1) {
    if (omp_get_thread_num() == 0)
      migrate_cells();
    else
      pack_halo();
  }
  MPI_Allreduce(&energy, &total, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  MPI_Finalize();
  return 0;
}
