/* The ways to save and restore a mesh. Every function is collective, and dies if it fails. */

#pragma once

#include <sluice/checkpoint.h>

#include "checkpoint-bench/mesh.h"

enum family {
    SLUICE,
    RING,
    MPIIO,
    HDF5
};

struct way {
    enum family family;
    const char *name;
    unsigned variant;
    /* Makes a new file in `directory`, and returns once a power cut could not lose it. */
    void (*save)(const struct way *way, const struct mesh *mesh, const char *directory);
    /* NULL if the way only writes. */
    void (*restore)(const struct way *way, const struct mesh *mesh, const char *directory);
};

extern const struct way sluice_way, ring_ways[2], mpiio_ways[3], hdf5_ways[4];

/* sluice_way saves through one checkpoint, which stays open as a solver's does. */
void sluice_way_open(const char *directory, unsigned flags);
void sluice_way_begin(const struct mesh *mesh);
void sluice_way_wait(void);
void sluice_way_close(void);
