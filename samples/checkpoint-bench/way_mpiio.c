/* Collective MPI-IO. The file holds each array whole and in order, with no header. */

#include <mpi.h>
#include <stdlib.h>

#include "checkpoint-bench/files.h"
#include "checkpoint-bench/way.h"
#include "common/program.h"

enum {
    ONE_CALL = 1,     /* For all arrays, in place of one for each. */
    ALL_AGGREGATE = 2 /* By default one rank on each node does the I/O. */
};

static MPI_Info hints(const struct way *way, const struct mesh *mesh)
{
    char ranks[16];
    snprintf(ranks, sizeof ranks, "%d", mesh->ranks);
    MPI_Info info;
    MPI_Info_create(&info);
    if (way->variant & ALL_AGGREGATE) {
        MPI_Info_set(info, "cb_config_list", "*:*");
        MPI_Info_set(info, "cb_nodes", ranks);
        MPI_Info_set(info, "cb_buffer_size", "8388608");
    }
    return info;
}

static MPI_Datatype subarray(const int *shape, const int *count, const int *start)
{
    MPI_Datatype type;
    MPI_Type_create_subarray(AXES, shape, count, start, MPI_ORDER_C, MPI_DOUBLE, &type);
    MPI_Type_commit(&type);
    return type;
}

/* From the first array's address. */
static MPI_Datatype every_array(const struct mesh *mesh, MPI_Datatype one)
{
    MPI_Aint *places = allocate((size_t)mesh->arrays, sizeof *places);
    for (int i = 0; i < mesh->arrays; i++)
        places[i] = (MPI_Aint)mesh->data[i] - (MPI_Aint)mesh->data[0];
    MPI_Datatype all;
    MPI_Type_create_hindexed_block(mesh->arrays, 1, places, one, &all);
    MPI_Type_commit(&all);
    MPI_Type_free(&one);
    free(places);
    return all;
}

static void transfer(const struct way *way, const struct mesh *mesh, const char *directory,
                     bool save)
{
    const int shape[] = {mesh->edge, mesh->edge, mesh->edge};
    const int inset[] = {mesh->ghosts, mesh->ghosts, mesh->ghosts};
    MPI_Datatype in_file = subarray(shape, mesh->count, mesh->start);
    MPI_Datatype in_memory = subarray(mesh->padded, mesh->count, inset);
    if (way->variant & ONE_CALL)
        in_memory = every_array(mesh, in_memory);

    MPI_Info info = hints(way, mesh);
    MPI_File file;
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_File_open(MPI_COMM_WORLD, files_path(directory),
                  save ? MPI_MODE_WRONLY | MPI_MODE_CREATE : MPI_MODE_RDONLY, info, &file);
    /* The view repeats, so each array follows the one before. */
    MPI_File_set_view(file, 0, MPI_DOUBLE, in_file, "native", info);
    for (int i = 0; i < (way->variant & ONE_CALL ? 1 : mesh->arrays); i++) {
        if (save)
            MPI_File_write_all(file, mesh->data[i], 1, in_memory, MPI_STATUS_IGNORE);
        else
            MPI_File_read_all(file, mesh->data[i], 1, in_memory, MPI_STATUS_IGNORE);
    }
    MPI_File_close(&file);
    MPI_Info_free(&info);
    MPI_Type_free(&in_memory);
    MPI_Type_free(&in_file);
}

static void save(const struct way *way, const struct mesh *mesh, const char *directory)
{
    transfer(way, mesh, directory, true);
    files_make_durable(directory);
}

static void restore(const struct way *way, const struct mesh *mesh, const char *directory)
{
    transfer(way, mesh, directory, false);
}

const struct way mpiio_ways[] = {
    {MPIIO, "MPI-IO, a call for each array", 0, save, restore},
    {MPIIO, "MPI-IO, one call", ONE_CALL, save, restore},
    {MPIIO, "MPI-IO, one call, all ranks aggregate", ONE_CALL | ALL_AGGREGATE, save, restore},
};
