// Rank 0 waits for two receives and a send on a reversed communicator, and rank 1 sleeps.
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv) {
    static int data[3];
    int rank;
    MPI_Comm reversed;
    MPI_Request requests[3];
    MPI_Status statuses[3];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &reversed);
    if (rank == 0) {
        MPI_Irecv(data, 1, MPI_INT, 0, 11, reversed, requests);
        MPI_Irecv(data + 1, 1, MPI_INT, MPI_ANY_SOURCE, 12, reversed, requests + 1);
        MPI_Issend(data + 2, 1, MPI_INT, 0, 13, reversed, requests + 2);
        dprintf(STDOUT_FILENO, "%d\n", (int)getpid());
        MPI_Waitall(3, requests, statuses);
    }
    pause();
}
