/* The part to copy: every rank moves its arrays between the device and one shared file with the
 * batch API. Both calls are collective, give the same answer on all ranks, and print the file and
 * the cause when they fail. */

#pragma once

#include "checkpoint/arrays.h"
#include "checkpoint/store.h"

/* Writes and publishes the snapshot as the checkpoint of the manifest's step. Kernels may go on
 * changing the live arrays meanwhile. A failure leaves earlier checkpoints as they were. */
bool checkpoint_save(const struct store *store, const struct arrays *arrays);

/* Creates the arrays from the checkpoint of `step`, and checks them as they lie on the device. */
bool checkpoint_restore(const struct store *store, uint64_t step, struct arrays *arrays);
