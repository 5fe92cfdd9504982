/* Work in a child process. The command's own process never loads HIP or a hipFile library, so it
 * can try one runtime after another, and is always there to remove its files. */

#pragma once

#include "tools/common/problem.h"

/* Call it first. From then on, a signal that would end the command waits for child_run, which
 * kills the child, or for child_end_if_interrupted. */
bool child_init(struct problem *problem);

/* Zeroed memory whose contents a child and its parent share, or NULL. */
void *child_share(size_t size);
void child_unshare(void *memory, size_t size);

/* Fails if `work` did, or the child died, or it went two minutes without child_progress, or the
 * command was interrupted. */
bool child_run(bool (*work)(void *argument, struct problem *problem), void *argument,
               struct problem *problem);
void child_progress(void);

bool child_interrupted(void);
/* Ends the process by the signal that was held back, if there is one. */
void child_end_if_interrupted(void);
