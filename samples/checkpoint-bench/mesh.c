#include "checkpoint-bench/mesh.h"

#include <mpi.h>
#include <stdlib.h>
#include <string.h>

#include "common/program.h"

static size_t padded_cells(const struct mesh *mesh)
{
    return (size_t)mesh->padded[0] * (size_t)mesh->padded[1] * (size_t)mesh->padded[2];
}

struct mesh mesh_make(int arrays, int edge, int ghosts, bool turned)
{
    struct mesh mesh = {
        .arrays = arrays, .edge = edge, .ghosts = ghosts, .turned = turned, .cells = 1};
    int grid[AXES] = {0};
    MPI_Comm_rank(MPI_COMM_WORLD, &mesh.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &mesh.ranks);
    MPI_Dims_create(mesh.ranks, AXES, grid);
    for (int axis = AXES - 1, rest = mesh.rank; axis >= 0; axis--) {
        const int along = mesh.grid[axis] = grid[turned ? AXES - 1 - axis : axis];
        if (edge % along)
            die_of_usage("an edge of %d does not divide among %d ranks", edge, along);
        mesh.count[axis] = edge / along;
        mesh.start[axis] = rest % along * mesh.count[axis];
        mesh.padded[axis] = mesh.count[axis] + 2 * ghosts;
        mesh.cells *= (size_t)mesh.count[axis];
        rest /= along;
    }
    mesh.data = allocate((size_t)arrays, sizeof *mesh.data);
    mesh.names = allocate((size_t)arrays, sizeof *mesh.names);
    for (int array = 0; array < arrays; array++) {
        mesh.data[array] = allocate(padded_cells(&mesh), sizeof(double));
        snprintf(mesh.names[array], sizeof *mesh.names, "u%d", array);
    }
    mesh_clear(&mesh);
    return mesh;
}

void mesh_free(struct mesh *mesh)
{
    for (int array = 0; array < mesh->arrays; array++)
        free(mesh->data[array]);
    free(mesh->data);
    free(mesh->names);
}

size_t mesh_bytes(const struct mesh *mesh)
{
    return (size_t)mesh->arrays * mesh->cells * sizeof(double);
}

static int rows(const struct mesh *mesh)
{
    return mesh->count[0] * mesh->count[1];
}

static double *row_at(const struct mesh *mesh, int array, int row)
{
    const long z = row / mesh->count[1] + mesh->ghosts, y = row % mesh->count[1] + mesh->ghosts;
    return mesh->data[array] + (z * mesh->padded[1] + y) * mesh->padded[2] + mesh->ghosts;
}

/* The value of a row's first cell. The others count on from it, and none is 0. */
static double row_value(const struct mesh *mesh, int array, int row)
{
    const int z = mesh->start[0] + row / mesh->count[1], y = mesh->start[1] + row % mesh->count[1];
    const double edge = mesh->edge;
    return ((array * edge + z) * edge + y) * edge + mesh->start[2] + 1;
}

void mesh_fill(const struct mesh *mesh)
{
    for (int array = 0; array < mesh->arrays; array++) {
        for (int row = 0; row < rows(mesh); row++) {
            double *cells = row_at(mesh, array, row);
            const double first = row_value(mesh, array, row);
            for (int x = 0; x < mesh->count[2]; x++)
                cells[x] = first + x;
        }
    }
}

void mesh_clear(const struct mesh *mesh)
{
    for (int array = 0; array < mesh->arrays; array++)
        memset(mesh->data[array], 0, padded_cells(mesh) * sizeof(double));
}

bool mesh_is_filled(const struct mesh *mesh)
{
    size_t wrong = 0;
    for (int array = 0; array < mesh->arrays; array++) {
        size_t set = 0;
        for (size_t i = 0; i < padded_cells(mesh); i++)
            set += mesh->data[array][i] != 0;
        wrong += set != mesh->cells;
        for (int row = 0; row < rows(mesh); row++) {
            const double *cells = row_at(mesh, array, row), first = row_value(mesh, array, row);
            for (int x = 0; x < mesh->count[2]; x++)
                wrong += cells[x] != first + x;
        }
    }
    return wrong == 0;
}

void mesh_pack(const struct mesh *mesh, int array, double *dense)
{
    const size_t length = (size_t)mesh->count[2];
    for (int row = 0; row < rows(mesh); row++, dense += length)
        memcpy(dense, row_at(mesh, array, row), length * sizeof *dense);
}

void mesh_unpack(const struct mesh *mesh, int array, const double *dense)
{
    const size_t length = (size_t)mesh->count[2];
    for (int row = 0; row < rows(mesh); row++, dense += length)
        memcpy(row_at(mesh, array, row), dense, length * sizeof *dense);
}
