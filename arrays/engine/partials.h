/* The temporary names of new files. The writer holds a lock on its file, which the kernel or the
 * file server drops when it dies, so others can tell what it left from what is still being written.
 */

#pragma once

#include <sys/types.h>

/* Gives a locked descriptor and a name for it, which the caller frees. It takes over `unnamed`, or
 * creates the file under that name if `unnamed` is -1. */
int partial_claim(const char *directory, int unnamed, mode_t mode, char **path);

/* Removes those whose writers are gone. */
void partials_sweep(const char *directory);
