// build: mpicc -g -O2 $SRC -o $OUT
// builds: one two
// run.one: mpirun --allow-run-as-root --oversubscribe --mca btl self,vader,tcp --mca btl_tcp_if_include lo --mca mpi_yield_when_idle 1 -np 1 $OUT
// run.two: mpirun --allow-run-as-root --oversubscribe --mca btl self,vader,tcp --mca btl_tcp_if_include lo --mca mpi_yield_when_idle 1 -np 2 $OUT
// expect: outlasts
// cause: Not a hang: one rank, or two, wait for a job of one that they have spawned, which sleeps.
#include <mpi.h>
#include <unistd.h>

int main(int count, char **arguments) {
    int value = 0;
    MPI_Comm other;
    MPI_Init(&count, &arguments);
    MPI_Comm_get_parent(&other);
    if (other == MPI_COMM_NULL) {
        MPI_Comm_spawn(arguments[0], MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other, MPI_ERRCODES_IGNORE);
        MPI_Recv(&value, 1, MPI_INT, 0, 1, other, MPI_STATUS_IGNORE);
    } else {
        int parents;
        sleep(8);
        MPI_Comm_remote_size(other, &parents);
        while (parents--) MPI_Send(&value, 1, MPI_INT, parents, 1, other);
    }
    MPI_Comm_disconnect(&other);
    return MPI_Finalize();
}
