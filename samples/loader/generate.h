/* A small data set for a run without one. */

#pragma once

/* Writes it in a new directory, on a disk if one can be found, and returns the directory's path.
 * The directory is removed when the program exits or is interrupted. */
const char *generate_dataset(void);
