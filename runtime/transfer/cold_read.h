/* The order in which a long read fetches what the page cache lacks. The kernel's read-ahead uses
 * large folios only for reads that follow one another: with even two in flight it works page by
 * page, at four times the CPU time. But its depth is too little for some drives, so each drive is
 * timed both ways and the faster is kept. */

#pragma once

#include "sched/io_file.h"

/* What is known of a drive. Zeroed to begin with. Racing threads may lose a timing, and no more. */
struct cold_drive {
    _Atomic uint32_t ns_per_kib[2]; /* By `in_order`. 0 until it is timed. */
    atomic_uint timings;
};

bool cold_drive_wants_order(const struct cold_drive *drive);
void cold_drive_note(struct cold_drive *drive, bool in_order, size_t bytes, uint64_t ns);

/* One transfer's part in that. */
struct cold_read {
    uint64_t since;  /* When its present stretch began, or 0 if the transfer is not cold. */
    uint32_t landed; /* Bytes of that stretch. */
    bool in_order;
};

/* It never waits for the file. */
struct cold_read cold_read_begin(struct io_file *file, off_t offset, size_t size);
void cold_read_landed(struct cold_read *read, const struct io_file *file, size_t bytes, bool last);
