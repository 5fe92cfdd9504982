/* Arrays that take only some of a range of their file, such as PyTorch's views with strides. */

#pragma once

#include "arrays/plan/plan.h"

/* The bytes from the first element of a box that has any to the end of its last. */
uint64_t strided_span(const sluice_array *array, const uint64_t *count);

/* The same for all of any array. */
static inline uint64_t array_span(const sluice_array *array)
{
    return array->strides ? strided_span(array, array->shape) : array->size;
}

/* Whether loading all of an array reads all of its encoding, and so checks that. */
bool array_fills_encoding(const sluice_array *array);

/* Gives the last extent the mappings from a box of the array, whose first element is at `offset`,
 * to dense memory in C order. */
int strided_map(struct plan *plan, const sluice_array *array, const uint64_t *count,
                uint64_t offset, void *memory);
