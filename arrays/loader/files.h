/* Batches of a data set with a sample in each file, which are opened ahead in a loader's order. */

#pragma once

#include "arrays/loader/batch.h"
#include "arrays/loader/order.h"

struct files;

/* `dataset` and `order` outlive it. */
int files_start(const sluice_dataset *dataset, const struct order *order, struct files **files);
/* Puts the samples of the turns from `first` in the batch, up to its capacity, and says how many
 * turns it used. Calls come one at a time, and in order. */
int files_form(struct files *files, uint64_t first, struct batch *batch, size_t *used);
/* Once the batch is filled, or never will be. */
void files_drop_contents(struct files *files, const struct batch *batch);

/* These take NULL. The first makes a files_form that waits give up. Only files_free follows the
 * second, once the last batch is gone. */
void files_interrupt(struct files *files);
void files_stop(struct files *files);
void files_free(struct files *files);
