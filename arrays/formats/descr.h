/* The 'descr' of a .npy header. */

#pragma once

#include "arrays/formats/literal.h"

/* Consumes a type string, a list of fields or a (type, shape) pair, and gives the size of one
 * element. Refuses Python objects. */
bool descr_parse(struct literal *literal, uint64_t *size);

/* The size of an element, by a type string without its byte order. */
bool descr_size(struct text code, uint64_t *size);

/* The dtype of a type string that descr_parse has taken. */
sluice_dtype descr_dtype(struct text text, uint64_t size);
