/* Saves a file whose layout is the caller's, such as an archive of PyTorch's. */

#include "arrays/engine/engine.h"
#include "arrays/engine/new_file.h"
#include "arrays/support/file.h"
#include "arrays/support/list.h"

#include <endian.h>
#include <fcntl.h>

struct byte_save {
    struct new_file file;
    bool durable;
    uint32_t *checksums; /* Of each run. */
    size_t place_count;
    struct checksum_place places[];
};

/* Through the page cache, which first fetches the pages that they lie in, all at once. */
static int write_checksums(const struct byte_save *save)
{
    const int fd = save->file.source->fd;
    int status = fcntl(fd, F_SETFL, 0) ? FAIL_SYSTEM("cannot write it") : 0;
    for (size_t i = 0; i < save->place_count; i++)
        posix_fadvise(fd, (off_t)save->places[i].offset, 4, POSIX_FADV_WILLNEED);
    for (size_t i = 0; i < save->place_count && !status; i++) {
        const uint32_t checksum = htole32(save->checksums[save->places[i].run]);
        status = file_write(fd, &checksum, sizeof checksum, save->places[i].offset);
    }
    return status;
}

static int finish(void *context, int status, const atomic_bool *cancelled)
{
    struct byte_save *save = context;
    struct sluice_source *source = save->file.source;
    if (!status) {
        status = write_checksums(save);
        status =
            error_in(source->path,
                     status ? status : new_file_publish(&save->file, save->durable, cancelled));
    }
    new_file_discard(&save->file);
    source_release(source);
    free(save->checksums);
    free(save);
    return status;
}

int save_bytes_start(const char *path, const struct byte_runs *bytes, bool durable,
                     struct job_options order, sluice_job **job)
{
    const size_t places = bytes->place_count * sizeof *bytes->places;
    struct byte_save *save = calloc(1, sizeof *save + places);
    if (!save)
        return FAIL_MEMORY();
    save->durable = durable;
    save->place_count = bytes->place_count;
    memcpy(save->places, bytes->places, places);
    save->checksums = LIST_NEW(uint32_t, bytes->count);
    struct sluice_source *source = save->file.source = source_create(NULL, path, 0);

    uint64_t size = 0;
    struct plan plan = {.write = true};
    int status = source && save->checksums ? 0 : FAIL_MEMORY();
    for (size_t i = 0; i < bytes->count && !status; size += bytes->runs[i++].iov_len)
        status =
            plan_add_range(&plan, source, size, bytes->runs[i].iov_base, bytes->runs[i].iov_len);
    for (size_t i = 0; i < bytes->place_count && !status; i++) {
        const size_t run = bytes->places[i].run;
        if (run < plan.count)
            plan.extents[run].crc32 = &save->checksums[run];
        else
            status = FAIL(EINVAL, "a checksum is asked of run %zu, of %zu", run, plan.count);
    }
    if (!status)
        status = new_file_create(&save->file, source, size, durable && size >= LEAST_DIRECT_WRITE);
    order.finish = finish;
    order.context = save;
    return status ? engine_abandon(&plan, &order, error_in(path, status))
                  : engine_start(&plan, &order, job);
}
