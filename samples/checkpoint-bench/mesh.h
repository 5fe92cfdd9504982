/* Cubes of doubles, of which each rank holds one block, inside ghost cells. */

#pragma once

#include <stdbool.h>
#include <stddef.h>

#define AXES 3

struct mesh {
    int arrays, edge, ghosts;
    bool turned;
    int rank, ranks;
    int grid[AXES]; /* Ranks along each axis. The last axis varies fastest. */
    int start[AXES], count[AXES], padded[AXES];
    size_t cells; /* Of this rank in one array, without ghost cells. */
    double **data;
    char (*names)[16];
};

/* `turned` reverses the grid of ranks, so that the split cuts the fastest axes, not the slowest. */
struct mesh mesh_make(int arrays, int edge, int ghosts, bool turned);
void mesh_free(struct mesh *mesh);

/* Gives each cell a value of its own, which does not depend on the split. */
void mesh_fill(const struct mesh *mesh);
void mesh_clear(const struct mesh *mesh);
/* Whether the cells are as after mesh_fill, and the ghost cells as after mesh_clear. */
bool mesh_is_filled(const struct mesh *mesh);

/* Copy one array's cells to and from dense memory. */
void mesh_pack(const struct mesh *mesh, int array, double *dense);
void mesh_unpack(const struct mesh *mesh, int array, const double *dense);

/* This rank's, without ghost cells. */
size_t mesh_bytes(const struct mesh *mesh);
