/* Rank 0 streams messages to rank 1, which checks each. Rank 0 prints the payload's bytes and its Gb/s. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>

enum { MESSAGE_BYTES = 1 << 20, MESSAGES = 64 };

static unsigned char message[MESSAGE_BYTES], expected[MESSAGE_BYTES];

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Barrier(MPI_COMM_WORLD);
    double start = MPI_Wtime();
    for (int number = 1; number <= MESSAGES; number++) {
        memset(expected, number, sizeof expected);
        if (rank == 0) {
            MPI_Send(expected, MESSAGE_BYTES, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
            continue;
        }
        MPI_Recv(message, MESSAGE_BYTES, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (memcmp(message, expected, sizeof message)) {
            fprintf(stderr, "message %d is damaged\n", number);
            MPI_Abort(MPI_COMM_WORLD, 1);
        }
    }
    MPI_Barrier(MPI_COMM_WORLD);
    double bytes = (double)MESSAGE_BYTES * MESSAGES;
    if (rank == 0) printf("%.0f %.3f\n", bytes, bytes * 8 / 1e9 / (MPI_Wtime() - start));
    return MPI_Finalize();
}
