/* The size of one element, from the 'descr' of a .npy header. */

#pragma once

#include "loader/literal.h"

/* Consumes a type string, a list of fields or a (type, shape) pair. Refuses Python objects. */
bool dtype_parse(struct literal *literal, uint64_t *size);
