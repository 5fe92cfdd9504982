/* Zip archives, and the files in them. libzip reads the directory. */

#pragma once

#include "arrays/formats/input.h"
#include "arrays/source.h"

#include <zip.h>

struct archive {
    uint64_t count; /* Of members. */

    struct input *input;
    zip_t *zip;
    uint64_t at; /* Where libzip reads next. */
    zip_error_t error;
    struct failure failure; /* Of the system, which says more than libzip's word for it. */
};

/* A file in an archive or, with no archive, a range of the input. */
struct member {
    struct input *input;
    struct archive *archive;
    uint64_t index;
    struct sluice_encoding encoding;
};

/* It needs closing after a failure too. That gives `status`, or the truer cause of it. */
int archive_open(struct archive *archive, struct input *input);
int archive_close(struct archive *archive, int status);

/* It lasts until the archive is closed. */
const char *archive_name(struct archive *archive, uint64_t index);
/* Finds where a member lies, which is inside the file. Its errors do not name it. */
int archive_member(struct archive *archive, uint64_t index, struct member *member);

/* Reads its first bytes, no more than it has, and inflates no more than those. */
int member_read(const struct member *member, void *bytes, size_t size);
/* Reads all of a member of an archive, and compares it with its checksum. */
int member_check(const struct member *member);
