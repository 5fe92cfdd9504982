/* The contents of a deflated extent, a range at a time. */

#pragma once

#include "arrays/engine/files.h"

struct inflater;

/* Puts the bytes from `offset` in `out`. `*place` starts as NULL, keeps the state for the next
 * call, and is for free(). Going back starts again from the first byte. */
int inflate_range(struct inflater **place, const struct extent *extent,
                  const struct open_file *file, uint64_t offset, char *out, size_t size);
