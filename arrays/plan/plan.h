/* A plan says which bytes go between which files and which memory, and what is done to them on the
 * way. Making one does no I/O. */

#pragma once

#include "arrays/plan/convert.h"
#include "arrays/plan/mapping.h"
#include "arrays/source.h"

/* A range of a file that is checked, or inflated, as a whole. */
struct extent {
    /* When writing, NULL is no file: the bytes only get their checksum. */
    const struct sluice_source *source;
    const char *name; /* Of its array, for errors. It outlives the job. NULL looks it up. */
    /* The range, its checksum and its compression. Reading with a checksum reads all of the range,
     * with or without mappings, and fails with -EBADMSG if it differs. */
    struct sluice_encoding encoding;
    /* When writing, gets the range's CRC-32, the only kind that is written. Bytes that no mapping
     * covers are written as zeros. */
    uint32_t *crc32;
    /* For plain bytes: gets how many were moved, and the file may then end before they do. */
    uint64_t *moved;

    /* The plan's. */
    struct conversion conversion;
    struct mapping *mappings;
    size_t mapping_count;

    /* The engine's, on any thread: the CRC-32 of the pieces so far, and their bytes. */
    _Atomic uint32_t partial_crc32;
    _Atomic uint64_t covered;
};

/* Zeroed, it reads nothing. Extents may be added in any order. When it writes, none overlap. */
struct plan {
    bool write;
    bool one_allocation; /* Holds all its memory, so neighbours may share a request. */
    bool on_host;        /* All its memory is known to be, so the engine need not ask. */
    struct extent *extents;
    size_t count;
};

/* Copies the extent and holds its source. */
int plan_add(struct plan *plan, const struct extent *extent);
/* Gives the last extent the part of this mapping that lies inside it. Copies the axes. Memory may
 * be the host's or a device's. */
int plan_map(struct plan *plan, const struct mapping *mapping);
/* Both, for plain bytes. */
int plan_add_range(struct plan *plan, const struct sluice_source *source, uint64_t offset,
                   void *memory, uint64_t size);

/* Puts the extents in the order of the files, joins neighbours, and drops what nothing needs. */
void plan_arrange(struct plan *plan);
void plan_free(struct plan *plan);

static inline uint64_t extent_end(const struct extent *extent)
{
    return extent->encoding.offset + extent->encoding.size;
}

/* Whether its bytes are the same in the file and in memory, and nothing needs to see them. */
bool extent_is_plain(const struct extent *extent);
/* The first byte from `offset` on that has to be read, or the extent's end. */
uint64_t extent_next_needed(const struct extent *extent, uint64_t offset);
/* Moves `offset` back to the start of an element, if elements are converted. */
uint64_t extent_cut(const struct extent *extent, uint64_t offset);
/* Passes `status` on, with the file and the array before the sentence if it is a failure. */
int extent_blame(const struct extent *extent, int status);

/* ---- The parts that callers give ---- */

/* Checks an array, and gives its size whether or not it is in a file yet. */
int array_measure(const sluice_array *array, uint64_t *size);
/* Checks that a part's memory can hold `size` bytes. */
int part_check_memory(const sluice_part *part, uint64_t size);
/* Checks all of a part but its memory, and that its array lies in a set's file. */
int part_check_load(const sluice_part *part);
/* Checks it, and plans its load: its slice, its array's encoding, and its `dtype`. */
int plan_add_part(struct plan *plan, const sluice_part *part);
