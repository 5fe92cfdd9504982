/* Slices of arrays that have strides in their file, such as PyTorch's views. */

#pragma once

#include "arrays/plan/plan.h"

/* The bytes from the first element of a box that has any to the end of its last. */
uint64_t strided_span(const sluice_array *array, const uint64_t *count);

/* Gives the last extent the mappings from a box of the array, whose first element is at `offset`,
 * to dense memory in C order. */
int strided_map(struct plan *plan, const sluice_array *array, const uint64_t *count,
                uint64_t offset, void *memory);
