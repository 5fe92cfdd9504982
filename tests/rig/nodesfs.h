/* The controls of test-nodesfs, a FUSE file system that stands for a network's. Its directories 0,
 * 1 and so on are what as many nodes see of one backing directory. As on NFS, a record lock on a
 * file is shared between them, flock on a directory is not, and each flushes only its own writes.
 */

#pragma once

#include "tests/rig/faultfs.h"

#define NODES 4

enum power_cut {
    NO_POWER_CUT,
    LOSE_UNFLUSHED,
    LOSE_ALL_BUT_LAST, /* The drive had taken each node's last write ahead of the others. */
    POWER_CUTS
};

struct nodesfs {
    /* A node goes on taking a name for the file that it first found there, unless it changes it. */
    atomic_bool caches_names;
    atomic_bool fails_reads;

    /* Each change or flush from node `victim` counts `changes_left` down. In place of the one that
     * would make it 0, the process is killed, and the node does nothing until it is set again. */
    atomic_int victim, victim_process, changes_left;
    atomic_int failing_change; /* If not 0, it counts down likewise, and that one call fails. */
    atomic_int power_cut;      /* Happens at the next call. */

    atomic_uint flushes[NODES]; /* Of files, so far. */
};
