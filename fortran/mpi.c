/* The only object of libsluice_fortran that calls MPI. */

#include <sluice/checkpoint_mpi.h>

#include "binding.h"

int sluice_fortran_open_mpi(const char *directory, int communicator,
                            const struct fortran_options *options,
                            struct fortran_checkpoint **opened)
{
    const sluice_group group = sluice_mpi_group(MPI_Comm_f2c(communicator));
    return sluice_fortran_open(directory, &group, options, opened);
}
