/* A checkpoint as one more format for sluice_open, with no ranks. */

#pragma once

#include "arrays/checkpoint/header.h"
#include "arrays/source.h"

/* Adds the global arrays, and the step and the values as metadata. */
int checkpoint_read(struct input *input, struct sluice_source *source);

/* The path of a directory's newest checkpoint, in new memory, or NULL if it has none. */
int checkpoint_newest(const char *directory, char **path);
