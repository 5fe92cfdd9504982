/* Parallel HDF5, with a dataset for each array. All ways use the newest file format, collective
 * metadata, aligned data and no fill values. */

#include <hdf5.h>
#include <stdlib.h>

#include "checkpoint-bench/files.h"
#include "checkpoint-bench/way.h"
#include "common/program.h"

enum {
    CHUNKED = 1,    /* One chunk for each rank's block. */
    INDEPENDENT = 2 /* Through a dense copy, or ghost cells would make a call of each row. */
};

/* HDF5 has printed the cause. */
static hid_t check(hid_t result)
{
    if (result < 0)
        die("a call of HDF5 failed");
    return result;
}

static void widen(const int *from, hsize_t *to)
{
    for (int axis = 0; axis < AXES; axis++)
        to[axis] = (hsize_t)from[axis];
}

static hid_t selection(const int *shape, const int *count, const int *start)
{
    hsize_t wide[3][AXES];
    widen(shape, wide[0]);
    widen(count, wide[1]);
    widen(start, wide[2]);
    const hid_t space = check(H5Screate_simple(AXES, wide[0], NULL));
    check(H5Sselect_hyperslab(space, H5S_SELECT_SET, wide[2], NULL, wide[1], NULL));
    return space;
}

static hid_t open_file(const char *path, bool save)
{
    const hid_t access = check(H5Pcreate(H5P_FILE_ACCESS));
    check(H5Pset_fapl_mpio(access, MPI_COMM_WORLD, MPI_INFO_NULL));
    check(H5Pset_libver_bounds(access, H5F_LIBVER_LATEST, H5F_LIBVER_LATEST));
    check(H5Pset_all_coll_metadata_ops(access, true));
    check(H5Pset_coll_metadata_write(access, true));
    check(H5Pset_alignment(access, 16 * KIB, 4 * KIB));
    check(H5Pset_meta_block_size(access, MIB));
    const hid_t file = check(save ? H5Fcreate(path, H5F_ACC_EXCL, H5P_DEFAULT, access)
                                  : H5Fopen(path, H5F_ACC_RDONLY, access));
    H5Pclose(access);
    return file;
}

static hid_t layout_of(const struct way *way, const struct mesh *mesh)
{
    hsize_t chunk[AXES];
    widen(mesh->count, chunk);
    const hid_t layout = check(H5Pcreate(H5P_DATASET_CREATE));
    check(H5Pset_fill_time(layout, H5D_FILL_TIME_NEVER));
    if (way->variant & CHUNKED)
        check(H5Pset_chunk(layout, AXES, chunk));
    return layout;
}

/* A block that cuts the rows of the file is read collectively, or each row would be a call. */
static bool is_independent(const struct way *way, const struct mesh *mesh)
{
    return (way->variant & INDEPENDENT) && !mesh->turned;
}

static void transfer(const struct way *way, const struct mesh *mesh, const char *directory,
                     bool save)
{
    const bool independent = is_independent(way, mesh), packed = independent && mesh->ghosts;
    const int ghosts = packed ? 0 : mesh->ghosts;
    const int shape[] = {mesh->edge, mesh->edge, mesh->edge}, inset[] = {ghosts, ghosts, ghosts};
    const hid_t in_file = selection(shape, mesh->count, mesh->start);
    const hid_t in_memory = selection(packed ? mesh->count : mesh->padded, mesh->count, inset);
    const hid_t layout = layout_of(way, mesh), how = check(H5Pcreate(H5P_DATASET_XFER));
    check(H5Pset_dxpl_mpio(how, independent ? H5FD_MPIO_INDEPENDENT : H5FD_MPIO_COLLECTIVE));
    double *dense = packed ? allocate(mesh->cells, sizeof *dense) : NULL;

    const hid_t file = open_file(files_path(directory), save);
    for (int i = 0; i < mesh->arrays; i++) {
        double *cells = packed ? dense : mesh->data[i];
        const hid_t set = check(save ? H5Dcreate2(file, mesh->names[i], H5T_NATIVE_DOUBLE, in_file,
                                                  H5P_DEFAULT, layout, H5P_DEFAULT)
                                     : H5Dopen2(file, mesh->names[i], H5P_DEFAULT));
        if (packed && save)
            mesh_pack(mesh, i, dense);
        check(save ? H5Dwrite(set, H5T_NATIVE_DOUBLE, in_memory, in_file, how, cells)
                   : H5Dread(set, H5T_NATIVE_DOUBLE, in_memory, in_file, how, cells));
        if (packed && !save)
            mesh_unpack(mesh, i, dense);
        check(H5Dclose(set));
    }
    check(H5Fclose(file));
    free(dense);
    H5Pclose(how);
    H5Pclose(layout);
    H5Sclose(in_memory);
    H5Sclose(in_file);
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

const struct way hdf5_ways[] = {
    {HDF5, "HDF5, contiguous, collective", 0, save, restore},
    {HDF5, "HDF5, contiguous, independent", INDEPENDENT, save, restore},
    {HDF5, "HDF5, chunked, collective", CHUNKED, save, restore},
    {HDF5, "HDF5, chunked, independent", CHUNKED | INDEPENDENT, save, restore},
};
