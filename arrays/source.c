#include "arrays/source.h"

#include "arrays/engine/core.h"
#include "arrays/formats/formats.h"
#include "arrays/support/file.h"
#include "arrays/support/list.h"
#include "arrays/support/path.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* The coarsest timestamps of a file system. */
#define TIME_STEP_SECONDS 2

int flags_check(unsigned flags, unsigned allowed)
{
    if (flags & ~allowed)
        return FAIL(EINVAL, "the flags 0x%x do not apply here", flags & ~allowed);
    if ((flags & ACCESS_FLAGS) == ACCESS_FLAGS)
        return FAIL(EINVAL, "SLUICE_CACHED and SLUICE_DIRECT exclude each other");
    return 0;
}

struct sluice_source *source_create(const char *directory, const char *path, unsigned flags)
{
    struct sluice_source *source = calloc(1, sizeof *source);
    char *location = path_join(directory, path);
    if (!source || !location) {
        free(source);
        free(location);
        return NULL;
    }
    source->references = 1;
    source->location = location;
    source->path = location + strlen(location) - strlen(path);
    source->access = flags & ACCESS_FLAGS;
    return source;
}

int source_adopt(struct sluice_source *source, int fd)
{
    /* In the place of a closed standard stream, it would get a stray printf. */
    if (fd <= STDERR_FILENO) {
        const int low = fd, high = fcntl(low, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
        fd = high < 0 ? low : high;
        if (high >= 0)
            close(low);
    }
    int status = core_begin();
    if (status) {
        close(fd);
        return status;
    }
    source->fd = fd;
    source->direct = fcntl(fd, F_GETFL) & O_DIRECT;
    source->process = getpid();
    if ((status = core_status(core->adopt(fd, &source->handle), "cannot use it")))
        core->end_work();
    return status;
}

int source_from_descriptor(int fd, const char *path, struct sluice_source **source)
{
    if (!(*source = source_create(NULL, path, 0)))
        close(fd);
    const int status = *source ? source_adopt(*source, fd) : FAIL_MEMORY();
    if (status) {
        source_release(*source);
        *source = NULL;
    }
    return status;
}

struct sluice_source *source_copy_identity(const struct sluice_source *original, unsigned flags)
{
    struct sluice_source *copy =
        source_create(NULL, original->location, flags & ACCESS_FLAGS ? flags : original->access);
    if (copy) {
        copy->path += original->path - original->location;
        copy->is_npy = original->is_npy;
        copy->size = original->size;
        copy->modified = original->modified;
        copy->inode = original->inode;
    }
    return copy;
}

/* Moves all that the array points to into one new block, which starts at the shape. */
static int own_fields(sluice_array *array)
{
    const size_t shape = array->ndim * sizeof *array->shape, strides = array->strides ? shape : 0;
    const size_t encoding = array->encoding ? sizeof *array->encoding : 0;
    const size_t name = strlen(array->name) + 1, descr = strlen(array->descr) + 1;
    char *block = malloc(shape + strides + encoding + name + descr);
    if (!block)
        return FAIL_MEMORY();
    array->shape = shape ? memcpy(block, array->shape, shape) : (void *)block;
    block += shape;
    array->strides = strides ? memcpy(block, array->strides, strides) : NULL;
    block += strides;
    array->encoding = encoding ? memcpy(block, array->encoding, encoding) : NULL;
    array->name = memcpy(block + encoding, array->name, name);
    array->descr = memcpy(block + encoding + name, array->descr, descr);
    return 0;
}

int source_add(struct sluice_source *source, const sluice_array *array)
{
    if (!LIST_GROW(source->arrays, source->count))
        return FAIL_MEMORY();
    sluice_array *added = &source->arrays[source->count];
    *added = *array;
    added->path = source->path;
    added->source = source;
    const int status = own_fields(added);
    source->count += !status;
    return status;
}

int source_add_pair(struct sluice_source *source, const char *key, const char *value)
{
    char *both;
    if (!LIST_GROW(source->metadata, source->metadata_count) ||
        asprintf(&both, "%s%c%s", key, 0, value) < 0)
        return FAIL_MEMORY();
    source->metadata[source->metadata_count++] = (sluice_pair){both, both + strlen(key) + 1};
    return 0;
}

int source_add_pairs(struct sluice_source *source, const sluice_pair *pairs, size_t count)
{
    int status = 0;
    for (size_t i = 0; i < count && !status; i++)
        status = pairs && pairs[i].key && pairs[i].value
                     ? source_add_pair(source, pairs[i].key, pairs[i].value)
                     : FAIL(EINVAL, "metadata %zu has a NULL in it", i);
    return status;
}

int source_rename(struct sluice_source *source, const char *prefix, size_t length)
{
    for (size_t i = 0; i < source->count; i++) {
        sluice_array renamed = source->arrays[i];
        char *name;
        if (asprintf(&name, "%.*s%s%s", (int)length, prefix, source->is_npy ? "" : "/",
                     source->is_npy ? "" : renamed.name) < 0)
            return FAIL_MEMORY();
        renamed.name = name;
        const int status = own_fields(&renamed);
        free(name);
        if (status)
            return status;
        free((void *)source->arrays[i].shape);
        source->arrays[i] = renamed;
    }
    return 0;
}

int source_open_file(struct sluice_source *source)
{
    struct stat status;
    const int fd = file_open(source->location, O_RDONLY, &status);
    if (fd == -ENOENT && lstat(source->location, &status) == 0)
        return FAIL(ENOENT, "a symbolic link to nothing");
    if (fd < 0)
        return fd;
    source->size = (uint64_t)status.st_size;
    source->modified = status.st_mtim;
    /* Mounts of object stores renumber their inodes, so those count only where they must. */
    if (status.st_mtim.tv_sec + TIME_STEP_SECONDS >= time(NULL))
        source->inode = status.st_ino;
    return fd;
}

int source_read_headers(struct sluice_source *source, struct input *input)
{
    errno = 0;
    const int status = format_read(input, source);
    /* Jansson and libzip may call that damage, and a damaged file may be skipped. */
    return status == -EBADMSG && errno == ENOMEM ? FAIL_MEMORY() : status;
}

static int read_headers(struct sluice_source *source, unsigned flags)
{
    const int fd = source_open_file(source);
    if (fd < 0)
        return fd;
    struct input input;
    int error = input_start(&input, fd, source->size);
    if (!error && !(flags & NO_HEADERS))
        error = source_read_headers(source, &input);
    free(input.window);
    close(fd);
    return error;
}

int source_open(const char *directory, const char *path, unsigned flags,
                struct sluice_source **source)
{
    *source = source_create(directory, path, flags);
    const int status = *source ? read_headers(*source, flags) : FAIL_MEMORY();
    if (status) {
        source_release(*source);
        *source = NULL;
    }
    return error_in(path, status);
}

int source_reopen(const struct sluice_source *source)
{
    struct stat now;
    const int fd = file_open(source->location, O_RDONLY, &now);
    if (fd < 0)
        return fd;
    if ((uint64_t)now.st_size == source->size && now.st_mtim.tv_sec == source->modified.tv_sec &&
        now.st_mtim.tv_nsec == source->modified.tv_nsec &&
        (!source->inode || now.st_ino == source->inode))
        return fd;
    close(fd);
    if ((uint64_t)now.st_size < source->size)
        return FAIL(ESTALE, "replaced or truncated while in use, from %" PRIu64 " bytes to %jd",
                    source->size, (intmax_t)now.st_size);
    return FAIL(ESTALE, "changed while in use: open it again");
}

struct sluice_source *source_retain(const struct sluice_source *source)
{
    struct sluice_source *shared = (struct sluice_source *)source;
    shared->references++;
    return shared;
}

void source_release(struct sluice_source *source)
{
    if (!source || --source->references)
        return;
    if (source->handle && source->process == getpid()) {
        hipFileHandleDeregister(source->handle);
        core->end_work();
    }
    if (source->free_format_data)
        source->free_format_data(source->format_data);
    for (size_t i = 0; i < source->count; i++)
        free((void *)source->arrays[i].shape);
    for (size_t i = 0; i < source->metadata_count; i++)
        free((void *)source->metadata[i].key);
    free(source->arrays);
    free(source->metadata);
    free(source->contents);
    free(source->location);
    free(source);
}
