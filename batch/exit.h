/* At exit and the last Close no event can tell of a cancelled write, so writes are given time. */

#pragma once

/* Stops all reads, and waits for writes within the thread's patience. */
void batch_finish_writes(void);
