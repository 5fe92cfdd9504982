#include "checkpoint/ranks.h"

#include "common/io.h"
#include "common/program.h"

#include <limits.h>
#include <mpi.h>

struct ranks ranks_of_job(void)
{
    int rank, count;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &count);
    return (struct ranks){(size_t)rank, (size_t)count};
}

void ranks_choose_device(void)
{
    MPI_Comm machine;
    int rank, devices;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
    MPI_Comm_rank(machine, &rank);
    MPI_Comm_free(&machine);
    CHECK_HIP(hipGetDeviceCount(&devices));
    CHECK_HIP(hipSetDevice(rank % devices));
}

bool ranks_agree(bool good, const char *subject, const struct problem *problem)
{
    const int mine = good ? INT_MAX : (int)ranks_of_job().rank;
    int first;
    MPI_Allreduce(&mine, &first, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
    if (!good && first == mine)
        complain("%s: %s", subject, problem->text);
    return good && first == INT_MAX;
}
