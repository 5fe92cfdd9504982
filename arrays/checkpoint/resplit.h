/* Fills the ranks' overlaps from the file. Where their split cuts across the stored chunks, so that
 * several would read each, one rank reads it and sends the others what they want of it. */

#pragma once

#include "arrays/checkpoint/overlaps.h"
#include "arrays/checkpoint/ranks.h"

/* Collective. All ranks get the same result. The list is in the file's order. */
int resplit_read(struct ranks *ranks, struct stored_file *file, const struct overlaps *overlaps);
