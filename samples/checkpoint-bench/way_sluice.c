#include <sluice/checkpoint_mpi.h>
#include <stdlib.h>

#include "checkpoint-bench/way.h"
#include "common/program.h"

static sluice_checkpoint *saver;

static void check(int status)
{
    if (status != SLUICE_OK)
        die("%s", status < 0 ? sluice_last_error() : "there is no checkpoint");
}

static sluice_checkpoint *open_with(const char *directory, unsigned flags)
{
    const sluice_group group = sluice_mpi_group(MPI_COMM_WORLD);
    const sluice_checkpoint_options options = {
        .struct_size = sizeof options, .group = &group, .flags = flags};
    sluice_checkpoint *checkpoint;
    check(sluice_checkpoint_open(directory, &options, &checkpoint));
    return checkpoint;
}

static void transfer(sluice_checkpoint *checkpoint, const struct mesh *mesh, bool save)
{
    static uint64_t step;
    uint64_t shape[AXES], start[AXES], count[AXES], padded[AXES], inset[AXES];
    for (int axis = 0; axis < AXES; axis++) {
        shape[axis] = (uint64_t)mesh->edge;
        start[axis] = (uint64_t)mesh->start[axis];
        count[axis] = (uint64_t)mesh->count[axis];
        padded[axis] = (uint64_t)mesh->padded[axis];
        inset[axis] = (uint64_t)mesh->ghosts;
    }
    const size_t total = (size_t)mesh->arrays;
    sluice_array *arrays = allocate(total, sizeof *arrays);
    sluice_part *parts = allocate(total, sizeof *parts);
    for (size_t i = 0; i < total; i++) {
        arrays[i] = (sluice_array){
            .name = mesh->names[i], .dtype = SLUICE_FLOAT64, .ndim = AXES, .shape = shape};
        parts[i] = (sluice_part){.array = &arrays[i],
                                 .data = mesh->data[i],
                                 .start = start,
                                 .count = count,
                                 .memory_shape = padded,
                                 .memory_start = inset};
    }
    if (save)
        check(sluice_checkpoint_begin(checkpoint, ++step, parts, total, NULL, 0, SLUICE_NO_STREAM));
    else
        check(sluice_checkpoint_restore(checkpoint, SLUICE_NEWEST, parts, total, SLUICE_NO_STREAM,
                                        NULL));
    free(parts);
    free(arrays);
}

void sluice_way_open(const char *directory, unsigned flags)
{
    saver = open_with(directory, flags);
}

void sluice_way_begin(const struct mesh *mesh)
{
    transfer(saver, mesh, true);
}

void sluice_way_wait(void)
{
    check(sluice_checkpoint_wait(saver, SLUICE_FOREVER));
}

void sluice_way_close(void)
{
    check(sluice_checkpoint_close(saver));
}

static void save(const struct way *way, const struct mesh *mesh, const char *directory)
{
    (void)way;
    (void)directory;
    sluice_way_begin(mesh);
    sluice_way_wait();
}

static void restore(const struct way *way, const struct mesh *mesh, const char *directory)
{
    (void)way;
    sluice_checkpoint *checkpoint = open_with(directory, SLUICE_CHECKPOINT_READ_ONLY);
    transfer(checkpoint, mesh, false);
    check(sluice_checkpoint_close(checkpoint));
}

const struct way sluice_way = {SLUICE, "Sluice", 0, save, restore};
