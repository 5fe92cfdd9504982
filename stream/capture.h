/* Operations captured into a graph. Each launch runs the operation through its lane again, with
 * callbacks that wait in place of gates, whose tickets a graph would freeze. */

#pragma once

#include "stream/lane_table.h"

/* Takes the operation, and records its steps on the lane's capturing stream. Returns 0 or a
 * failure, after which whatever was recorded does nothing. */
int capture_op(struct lane *lane, struct op *op, hipGraph_t graph);

/* At the last Close, or at exit: later launches give -hipFileDriverClosing. */
void capture_refuse_launches(void);
/* A bit for each device on which a graph may write or flush. Nothing tells of a launch ahead. */
uint64_t capture_devices_that_write(void);
/* Afterwards: waits for the table's launches under way, and frees its operations. It calls HIP. */
void capture_retire(const struct lane_table *table);
/* Takes over a lane's list if a graph may still launch a kernel on it. A later Close frees it. */
bool capture_keep_list(const struct pinned_list *list, int device);
/* As the library is loaded, and in a forked child. */
void capture_reset(void);
