/* The header of a NumPy .npy file, format versions 1 to 3. No device I/O happens here. */

#pragma once

#include "common/input.h"

#define NPY_MAX_HEADER_MIB 16

struct npy_array {
    char *dtype; /* As the header has it, in UTF-8: <f4, or a list of fields. */
    char *shape;
    bool fortran_order;
    uint64_t offset; /* Where the data lies. All of it is inside the file. */
    uint64_t size;
};

bool npy_read_header(const struct input *input, struct npy_array *array, struct problem *problem);
void npy_free(const struct npy_array *array);
