/* A program that hangs on purpose, to show a hang report: the ranks disagree on the tags of their threads.
 *
 *     mpiexec --timeout 2 -n 2
 * deadlock */
#include <mpi.h>
#include <omp.h>

int main(int argc, char **argv)
{
    int provided, rank;
    MPI_Comm halo;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_dup(MPI_COMM_WORLD, &halo);
    MPI_Comm_set_name(halo, "halo");
#pragma omp parallel num_threads(2)
    {
        const int thread = omp_get_thread_num();
        double value = thread;
        if (rank == 0)
            MPI_Send(&value, 1, MPI_DOUBLE, 1, thread, halo); /* tags 0 and 1 */
        else if (rank == 1)
            MPI_Recv(&value, 1, MPI_DOUBLE, 0, thread + 1, halo, MPI_STATUS_IGNORE); /* tags 1 and 2 */
    }
    MPI_Barrier(halo);
    MPI_Comm_free(&halo);
    MPI_Finalize();
    return 0;
}
