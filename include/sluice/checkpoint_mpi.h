/* Checkpoints over an MPI communicator. This header is compiled with your own MPI, and libsluice
 * links none. MPI_THREAD_FUNNELED is enough. */

#ifndef SLUICE_CHECKPOINT_MPI_H
#define SLUICE_CHECKPOINT_MPI_H

#include <mpi.h>
#include <sluice/checkpoint.h>

static inline int sluice_mpi_minimum(intptr_t context, int *value)
{
    return MPI_Allreduce(MPI_IN_PLACE, value, 1, MPI_INT, MPI_MIN, MPI_Comm_f2c((MPI_Fint)context));
}

static inline int sluice_mpi_broadcast(intptr_t context, void *bytes, int size, int root)
{
    return MPI_Bcast(bytes, size, MPI_BYTE, root, MPI_Comm_f2c((MPI_Fint)context));
}

static inline int sluice_mpi_gather(intptr_t context, const void *mine, int size, void *all,
                                    const int *sizes, const int *offsets)
{
    return MPI_Allgatherv(mine, size, MPI_BYTE, all, sizes, offsets, MPI_BYTE,
                          MPI_Comm_f2c((MPI_Fint)context));
}

static inline int sluice_mpi_exchange(intptr_t context, const void *out, const int *out_sizes,
                                      const int *out_offsets, void *in, const int *in_sizes,
                                      const int *in_offsets)
{
    return MPI_Alltoallv(out, out_sizes, out_offsets, MPI_BYTE, in, in_sizes, in_offsets, MPI_BYTE,
                         MPI_Comm_f2c((MPI_Fint)context));
}

/* The communicator must outlive the checkpoint. Only collectives are used on it, so your own
 * messages may be in flight. MPI_COMM_NULL or an intercommunicator gives a group of no ranks, which
 * sluice_checkpoint_open refuses. */
static inline sluice_group sluice_mpi_group(MPI_Comm communicator)
{
    sluice_group group = {
        0, 0, 0, sluice_mpi_minimum, sluice_mpi_broadcast, sluice_mpi_gather, sluice_mpi_exchange};
    int inter = 1;
    if (communicator != MPI_COMM_NULL)
        MPI_Comm_test_inter(communicator, &inter);
    if (!inter) {
        MPI_Comm_rank(communicator, &group.rank);
        MPI_Comm_size(communicator, &group.size);
        group.context = MPI_Comm_c2f(communicator);
    }
    return group;
}

#endif
