#include "arrays/engine/new_file.h"

#include "arrays/engine/partials.h"
#include "arrays/support/file.h"
#include "arrays/support/path.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#define OWN_DESCRIPTORS "/proc/self/fd"
#define ACCESS_LIST "system.posix_acl_access"

/* A rename would replace what opening the file for writing refuses to touch. */
static int examine(const char *location, struct earlier *earlier)
{
    *earlier = (struct earlier){0};
    if (lstat(location, &earlier->status))
        return errno == ENOENT && *path_base(location) ? 0 : FAIL_SYSTEM("cannot create it");
    earlier->is_link = S_ISLNK(earlier->status.st_mode);
    earlier->exists = !earlier->is_link || stat(location, &earlier->status) == 0;
    if (earlier->exists && !S_ISREG(earlier->status.st_mode))
        return FAIL(S_ISDIR(earlier->status.st_mode) ? EISDIR : EINVAL, "not a regular file");
    if (!earlier->is_link && faccessat(AT_FDCWD, location, W_OK, AT_EACCESS))
        return FAIL_SYSTEM("cannot replace it");
    earlier->list_size =
        getxattr(location, ACCESS_LIST, earlier->access_list, sizeof earlier->access_list);
    return 0;
}

/* Each fails where the process may not do it, or the file system has no such thing. */
static void inherit_access(const struct new_file *file)
{
    const int fd = file->source->fd;
    struct earlier now;
    /* It may have been rotated away meanwhile. */
    const struct earlier *earlier =
        !examine(file->source->location, &now) && now.exists ? &now : &file->earlier;
    if (!earlier->exists)
        return;
    const struct stat *status = &earlier->status;
    mode_t mode = (status->st_mode & 0777) | (earlier->is_link ? S_IWUSR : 0);
    /* Another group must not get what this one had. */
    if (fchown(fd, (uid_t)-1, status->st_gid))
        mode = (mode & ~(mode_t)S_IRWXG) | (mode & S_IRWXO) << 3;
    (void)(earlier->list_size > 0
               ? fsetxattr(fd, ACCESS_LIST, earlier->access_list, (size_t)earlier->list_size, 0)
               : fremovexattr(fd, ACCESS_LIST));
    (void)fchmod(fd, mode);
    if (!earlier->is_link && fchown(fd, status->st_uid, (gid_t)-1) == 0 &&
        (status->st_mode & 07000))
        (void)fchmod(fd, mode | (status->st_mode & 07000));
}

static int open_temporary(struct new_file *file, const char *directory, mode_t mode)
{
    int fd = -1;
    if (access(OWN_DESCRIPTORS, X_OK) == 0)
        fd = open(directory, O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
    file->named = fd < 0;
    fd = partial_claim(directory, fd, mode, &file->temporary);
    file->named &= fd >= 0;
    return fd;
}

int new_file_create(struct new_file *file, struct sluice_source *source, uint64_t size, bool direct)
{
    const char *location = source->location;
    *file = (struct new_file){.source = source};
    int status = examine(location, &file->earlier);
    if (status)
        return status;
    char *directory = path_directory(location);
    if (!directory)
        return FAIL_MEMORY();
    /* Private until it has the earlier file's owner and mode. */
    const int fd = (status = save_turn_take(directory, path_base(location), &file->turn))
                       ? status
                       : open_temporary(file, directory, file->earlier.exists ? 0600 : 0666);
    if (fd >= 0)
        partials_sweep(directory);
    free(directory);
    if (fd < 0)
        return fd;
    if (direct)
        (void)file_go_direct(fd);
    status = source_adopt(source, fd);
    return status ? status : file_reserve(source->fd, size);
}

static int give_temporary_name(struct new_file *file)
{
    char self[sizeof OWN_DESCRIPTORS + 16];
    snprintf(self, sizeof self, OWN_DESCRIPTORS "/%d", file->source->fd);
    file->named = linkat(AT_FDCWD, self, AT_FDCWD, file->temporary, AT_SYMLINK_FOLLOW) == 0;
    return file->named ? 0 : FAIL_SYSTEM("cannot give it its name");
}

/* A later save has the name already, and it need not have been flushed. */
static int flush_successor(const char *location)
{
    const int fd = open(location, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    const int status = fd >= 0 && fsync(fd) ? FAIL_SYSTEM("cannot flush it") : 0;
    if (fd >= 0)
        close(fd);
    return status ? status : file_sync_parent(location);
}

int new_file_publish(struct new_file *file, bool durable, const atomic_bool *cancelled)
{
    const char *location = file->source->location;
    const int fd = file->source->fd;
    /* The long flush comes while a kill leaves nothing, and a cancel can still be honoured. */
    if (durable && !*cancelled && fdatasync(fd))
        return FAIL_SYSTEM("cannot flush it");
    if (*cancelled)
        return FAIL(ECANCELED, "cancelled");
    if (!save_turn_begin_publishing(file->turn))
        return durable ? flush_successor(location) : 0;
    int status = file->named ? 0 : give_temporary_name(file);
    if (!status) {
        inherit_access(file);
        status = file_publish(fd, file->temporary, location, durable);
    }
    /* It has its name even if the directory could not be flushed. */
    const bool renamed = file->named && (!status || access(file->temporary, F_OK));
    file->named &= !renamed;
    save_turn_end_publishing(file->turn, renamed);
    return status;
}

void new_file_discard(struct new_file *file)
{
    if (file->named)
        unlink(file->temporary);
    free(file->temporary);
    save_turn_end(file->turn);
}
