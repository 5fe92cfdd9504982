#include "arrays/formats/archive.h"

#include "arrays/support/list.h"

#include <pthread.h>

/* No deflated stream grows by more. */
#define MAX_DEFLATE_RATIO 1032

/* libzip converts each member's date, under a lock of the C library that a child would inherit
 * held. So a fork waits for libzip, though never for a read. */
static pthread_mutex_t in_libzip = PTHREAD_MUTEX_INITIALIZER;

static void enter_libzip(void)
{
    pthread_mutex_lock(&in_libzip);
}

static void leave_libzip(void)
{
    pthread_mutex_unlock(&in_libzip);
}

__attribute__((constructor)) static void guard_fork(void)
{
    pthread_atfork(enter_libzip, leave_libzip, leave_libzip);
}

static zip_int64_t serve_read(struct archive *archive, void *bytes, uint64_t size)
{
    size = lesser(size, archive->input->size - archive->at);
    leave_libzip();
    failure_keep(&archive->failure, input_read(archive->input, archive->at, bytes, size, "it"));
    enter_libzip();
    archive->at += size;
    return archive->failure.status ? -1 : (zip_int64_t)size;
}

static zip_int64_t serve(void *context, void *data, zip_uint64_t size, zip_source_cmd_t command)
{
    struct archive *archive = context;
    zip_int64_t place;
    switch (command) {
    case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_SEEKABLE;
    case ZIP_SOURCE_STAT:
        ((zip_stat_t *)data)->size = archive->input->size;
        ((zip_stat_t *)data)->valid |= ZIP_STAT_SIZE;
        return sizeof(zip_stat_t);
    case ZIP_SOURCE_READ:
        return serve_read(archive, data, size);
    case ZIP_SOURCE_SEEK:
        place = zip_source_seek_compute_offset(archive->at, archive->input->size, data, size,
                                               &archive->error);
        archive->at = place < 0 ? archive->at : (uint64_t)place;
        return place < 0 ? -1 : 0;
    case ZIP_SOURCE_TELL:
        return (zip_int64_t)archive->at;
    case ZIP_SOURCE_ERROR:
        return zip_error_to_data(&archive->error, data, size);
    default:
        return 0;
    }
}

int archive_open(struct archive *archive, struct input *input)
{
    *archive = (struct archive){.input = input};
    zip_error_t error;
    zip_error_init(&error);
    zip_error_init(&archive->error);
    enter_libzip();
    zip_source_t *file = zip_source_function_create(serve, archive, &error);
    archive->zip = file ? zip_open_from_source(file, ZIP_RDONLY, &error) : NULL;
    leave_libzip();
    int status = 0;
    if (archive->zip) {
        archive->count = (uint64_t)zip_get_num_entries(archive->zip, 0);
    } else {
        status = FAIL(EBADMSG, "a truncated or damaged zip archive: %s",
                      zip_error_code_zip(&error) == ZIP_ER_NOZIP ? "it has no directory"
                                                                 : zip_error_strerror(&error));
        zip_source_free(file);
    }
    zip_error_fini(&error);
    return status;
}

int archive_close(struct archive *archive, int status)
{
    if (archive->zip)
        zip_discard(archive->zip);
    return archive->failure.status ? failure_raise(&archive->failure) : status;
}

const char *archive_name(struct archive *archive, uint64_t index)
{
    const char *name = zip_get_name(archive->zip, index, 0);
    return name ? name : "";
}

static bool read_start(const struct member *member, zip_flags_t flags, void *bytes, size_t size)
{
    enter_libzip();
    zip_file_t *file = zip_fopen_index(member->archive->zip, member->index, flags);
    const bool whole = file && zip_fread(file, bytes, size) == (zip_int64_t)size;
    if (file)
        zip_fclose(file);
    leave_libzip();
    return whole;
}

int archive_member(struct archive *archive, uint64_t index, struct member *member)
{
    zip_stat_t entry;
    enter_libzip();
    const bool listed = zip_stat_index(archive->zip, index, 0, &entry) == 0;
    leave_libzip();
    if (!listed)
        return FAIL(EBADMSG, "a damaged zip archive: %s", zip_strerror(archive->zip));
    *member = (struct member){archive->input,
                              archive,
                              index,
                              {.size = entry.size, .kind = CHECKSUM_CRC32, .checksum = entry.crc}};
    if (entry.size == 0)
        return 0;
    if (entry.encryption_method != ZIP_EM_NONE)
        return FAIL(ENOTSUP, "encrypted");
    const bool deflated = entry.comp_method == ZIP_CM_DEFLATE;
    if (!deflated && entry.comp_method != ZIP_CM_STORE)
        return FAIL(ENOTSUP, "compressed by zip's method %u: only deflate, which is 8, is read",
                    (unsigned)entry.comp_method);

    /* libzip does not say where a member lies, but reading its first byte shows it. */
    char first;
    if (!read_start(member, ZIP_FL_COMPRESSED, &first, 1) ||
        entry.comp_size > archive->input->size - (archive->at - 1))
        return FAIL(EBADMSG, "truncated or damaged: it is not where the zip directory says");
    if (deflated ? entry.size / MAX_DEFLATE_RATIO > entry.comp_size : entry.size != entry.comp_size)
        return FAIL(EBADMSG, "damaged: the zip directory gives it a size that it cannot have");
    member->encoding.offset = archive->at - 1;
    member->encoding.deflated_size = deflated ? entry.comp_size : 0;
    return 0;
}

int member_read(const struct member *member, void *bytes, size_t size)
{
    if (!member->encoding.deflated_size)
        return input_read(member->input, member->encoding.offset, bytes, size, "the header");
    return read_start(member, 0, bytes, size) ? 0 : FAIL(EBADMSG, "damaged: it does not inflate");
}

int member_check(const struct member *member)
{
    char bytes[INPUT_PAGE];
    enter_libzip();
    zip_file_t *file = zip_fopen_index(member->archive->zip, member->index, 0);
    zip_int64_t count = file ? 1 : -1;
    while (count > 0)
        count = zip_fread(file, bytes, sizeof bytes);
    if (file)
        zip_fclose(file);
    leave_libzip();
    return count ? FAIL(EBADMSG, "damaged: it does not match its checksum") : 0;
}
