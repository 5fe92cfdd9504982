#include "arrays/checkpoint/store.h"

#include "arrays/checkpoint/header.h"
#include "arrays/support/file.h"
#include "arrays/support/list.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/random.h>
#include <unistd.h>

#define MOST_INHERITED 1024

/* A file as it is now. The lock file lists those found damaged since the last save. */
struct stamp {
    struct step_name name;
    uint64_t inode, seconds, nanoseconds;
};

struct damage {
    struct stamp stamp;
    struct failure failure; /* None if an earlier job found it: this one may look again. */
};

int store_init(struct store *store, const char *directory)
{
    *store = (struct store){.lock = -1};
    if (!directory || !*directory)
        return FAIL(EINVAL, "the directory has no name");
    char here[PATH_MAX] = "";
    if (*directory != '/' && !getcwd(here, sizeof here))
        return FAIL_SYSTEM("%s: cannot find the current directory", directory);
    int length = asprintf(&store->directory, "%s%s%s", here, *here ? "/" : "", directory);
    if (length < 0) {
        store->directory = NULL;
        return FAIL_MEMORY();
    }
    if ((size_t)length + 1 + sizeof(struct step_name) > PATH_MAX)
        return error_in(directory, FAIL(ENAMETOOLONG, "the path is too long"));
    while (length > 1 && store->directory[length - 1] == '/')
        store->directory[--length] = '\0';
    return 0;
}

void store_close(const struct store *store, bool unlock)
{
    /* Closing alone would leave the lock with any forked child. */
    if (store->lock >= 0 && unlock)
        fcntl(store->lock, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK});
    if (store->lock >= 0)
        close(store->lock);
    free(store->directory);
    free(store->damage);
}

static struct step_path path_in(const struct store *store, struct step_name name)
{
    return step_path(store->directory, name);
}

/* ---- Damage ---- */

static struct stamp stamp_of(const struct store *store, struct step_name name)
{
    struct stat about;
    if (stat(path_in(store, name).text, &about))
        about = (struct stat){0};
    struct stamp stamp = {.inode = about.st_ino,
                          .seconds = (uint64_t)about.st_mtim.tv_sec,
                          .nanoseconds = (uint64_t)about.st_mtim.tv_nsec};
    stpcpy(stamp.name.text, name.text);
    return stamp;
}

/* The latest that is known of the file as it is now, or NULL. */
static const struct damage *find_damage(const struct store *store, struct step_name name)
{
    for (size_t i = store->damage_count; i-- > 0;) {
        const struct damage *damage = &store->damage[i];
        if (strncmp(damage->stamp.name.text, name.text, sizeof name.text) != 0)
            continue;
        const struct stamp now = stamp_of(store, name);
        return memcmp(&now, &damage->stamp, sizeof now) == 0 ? damage : NULL;
    }
    return NULL;
}

static int add_damage(struct store *store, const struct damage *damage)
{
    if (!LIST_GROW(store->damage, store->damage_count))
        return FAIL_MEMORY();
    store->damage[store->damage_count++] = *damage;
    return 0;
}

int store_note_damage(struct store *store, struct step_name name, int status)
{
    struct damage damage = {.stamp = stamp_of(store, name)};
    failure_keep(&damage.failure, status);
    const struct damage *known = find_damage(store, name);
    if (known && known->failure.status)
        return 0;
    /* A restore does not fail for want of this note. */
    if (!known && status == -EBADMSG && store->lock >= 0 &&
        !file_write(store->lock, &damage.stamp, sizeof damage.stamp,
                    store->noted_count * sizeof damage.stamp))
        store->noted_count++;
    return add_damage(store, &damage);
}

int store_recall_damage(const struct store *store, struct step_name name)
{
    const struct damage *damage = find_damage(store, name);
    return damage ? failure_raise(&damage->failure) : 0;
}

static int inherit_damage(struct store *store)
{
    struct damage damage = {0};
    const size_t size = sizeof damage.stamp;
    int status = 0;
    while (!status && store->noted_count < MOST_INHERITED &&
           pread(store->lock, &damage.stamp, size, (off_t)(store->noted_count * size)) ==
               (ssize_t)size) {
        store->noted_count++;
        status = add_damage(store, &damage);
    }
    return status;
}

/* ---- Saves ---- */

int store_begin(struct store *store, struct manifest *save)
{
    /* Of two whole partial files, the next open could not tell which is the later. */
    store_discard(store);
    /* A client of a network file system may take a name for the file that once had it. */
    if (getrandom(&save->id, sizeof save->id, 0) != sizeof save->id)
        return FAIL_SYSTEM("cannot draw a name for the save");
    store->partial = step_partial_name(save->id);
    const struct step_path path = path_in(store, store->partial);
    struct stat about;
    const int fd = file_open(path.text, O_WRONLY | O_CREAT | O_EXCL, &about);
    if (fd < 0)
        return error_in(path.text, error_in("cannot create it", fd));
    if (!save->stripe_size)
        save->stripe_size =
            lesser(align_up(greater((uint64_t)about.st_blksize, 1), CHECKPOINT_PAGE_SIZE),
                   CHECKPOINT_MAX_STRIPE);
    int status = header_write(save, fd);
    /* On NFS, this is what shows the header to other nodes. */
    if (close(fd) && !status)
        status = FAIL_SYSTEM("cannot write it");
    return error_in(path.text, status);
}

void store_discard(struct store *store)
{
    if (*store->partial.text)
        unlink(path_in(store, store->partial).text);
    *store->partial.text = '\0';
}

static int seal(const char *path, const struct manifest *save, bool flush)
{
    const int fd = header_open_same(path, O_RDWR, CHECKPOINT_ID_OFFSET, save->id);
    if (fd < 0)
        return fd;
    int status = header_seal(fd, save->id, save->info.digest);
    if (!status && flush && fsync(fd))
        status = FAIL_SYSTEM("cannot flush it");
    close(fd);
    return status;
}

/* Renames, so that the highest step in a directory is always the one to restart from. */
static int abandon(const struct store *store, const struct steps *steps,
                   const struct manifest *save)
{
    const uint64_t first = steps_first_abandoned(steps, save);
    bool any = false;
    for (size_t i = 0; i < steps->count; i++) {
        const struct step *step = &steps->items[i];
        if (step->abandoned || (step->step < first && !find_damage(store, step->name)))
            continue;
        const struct step_path path = path_in(store, step->name);
        const struct step_name name = step_abandoned_name(step->step, steps->times_abandoned + 1);
        if (rename(path.text, path_in(store, name).text) && errno != ENOENT)
            return FAIL_SYSTEM("%s: cannot rename it as abandoned", path.text);
        if (step->is_protected && step->step != save->info.step)
            unlink(path_in(store, step_keep_name(step->step)).text);
        any = true;
    }
    return any ? error_in(store->directory,
                          file_sync_parent(path_in(store, steps->items->name).text))
               : 0;
}

static bool seems_whole(const char *path)
{
    struct stat about;
    const int fd = file_open(path, O_RDONLY, &about);
    const bool whole = fd >= 0 && header_check(fd, (uint64_t)about.st_size) == 0;
    if (fd >= 0)
        close(fd);
    return whole;
}

/* A file that cannot be removed does not fail the save, and the next save tries again. */
static void prune(const struct store *store, unsigned keep)
{
    struct steps steps;
    const int status = steps_list(store->directory, &steps);
    for (size_t i = steps.count, kept = 0; !status && i-- > 0;) {
        const struct step *step = &steps.items[i];
        if (step->abandoned || step->is_protected)
            continue;
        const struct step_path path = path_in(store, step->name);
        if (kept == keep)
            unlink(path.text);
        else
            kept += seems_whole(path.text);
    }
    steps_free(&steps);
}

/* A crash part of the way through leaves the partial file, and the next open goes on from there. */
static int publish(const struct store *store, struct step_name name, const struct manifest *save,
                   bool flush)
{
    const struct step_path partial = path_in(store, name);
    struct steps steps;
    int status = steps_list(store->directory, &steps);
    if (!status)
        status = error_in(partial.text, seal(partial.text, save, flush));
    if (!status)
        status = abandon(store, &steps, save);
    /* One that an earlier failure could not remove must never be published after this one. */
    for (size_t i = 0; !status && i < steps.partial_count; i++)
        if (strcmp(steps.partials[i].text, name.text) != 0)
            unlink(path_in(store, steps.partials[i]).text);
    steps_free(&steps);
    if (status)
        return status;
    if (rename(partial.text, path_in(store, step_file_name(save->info.step)).text))
        return FAIL_SYSTEM("%s: cannot give it its name", partial.text);
    return error_in(store->directory, file_sync_parent(partial.text));
}

int store_publish(struct store *store, const struct manifest *save, unsigned keep)
{
    const int status = publish(store, store->partial, save, false);
    if (status)
        return status;
    *store->partial.text = '\0';
    if (store->noted_count && ftruncate(store->lock, 0) == 0)
        store->noted_count = 0;
    if (keep)
        prune(store, keep);
    return 0;
}

/* ---- Opening ---- */

static int make_directories(char *path)
{
    if (mkdir(path, 0777) == 0)
        return error_in(path, file_sync_parent(path));
    char *slash = strrchr(path, '/');
    if (errno == ENOENT && slash && slash > path) {
        *slash = '\0';
        const int status = make_directories(path);
        *slash = '/';
        if (status)
            return status;
        if (mkdir(path, 0777) == 0)
            return error_in(path, file_sync_parent(path));
    }
    return errno == EEXIST ? 0 : FAIL_SYSTEM("%s: cannot create the directory", path);
}

/* NFS and Lustre share a record lock on a file between nodes, and not a lock on a directory. The
 * file stays, since a node might go on taking its name for one that was removed. */
static int lock(struct store *store)
{
    const struct step_path path = path_in(store, (struct step_name){STEPS_LOCK_NAME});
    struct stat about, directory;
    const int fd = file_open(path.text, O_RDWR | O_CREAT | O_NOFOLLOW, &about);
    if (fd < 0)
        return error_in(store->directory, error_in("cannot open its lock", fd));
    store->lock = fd;
    /* Whoever may save here must be able to lock. */
    if (stat(store->directory, &directory) == 0 && (directory.st_mode & ~about.st_mode & 0666))
        (void)fchmod(fd, (about.st_mode | directory.st_mode) & 0666);
    /* Some file systems are mounted with no locks. There the job goes on unguarded. */
    if (fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) &&
        (errno == EAGAIN || errno == EACCES))
        return FAIL(EBUSY, "%s: another job is using this directory", store->directory);
    return 0;
}

/* Nothing is pruned for a save that no job saw end, until one that this job makes has. */
static int recover(const struct store *store)
{
    struct steps steps;
    int status = steps_list(store->directory, &steps);
    for (size_t i = 0; !status && i < steps.partial_count; i++) {
        struct manifest *save;
        status = steps_read_partial(store->directory, steps.partials[i], &save);
        if (save)
            status = publish(store, steps.partials[i], save, true);
        else if (!status)
            unlink(path_in(store, steps.partials[i]).text);
        manifest_free(save);
    }
    steps_free(&steps);
    return status;
}

int store_claim(struct store *store)
{
    int status = make_directories(store->directory);
    if (!status)
        status = lock(store);
    if (!status)
        status = inherit_damage(store);
    return status ? status : recover(store);
}

int store_protect(const struct store *store, uint64_t step, bool protect, bool is_being_saved)
{
    struct steps steps;
    int status = steps_list(store->directory, &steps);
    const struct step *found = steps_find(&steps, step);
    if (!status && !found && !is_being_saved)
        status = FAIL(ENOENT, "%s: it has no checkpoint of step %" PRIu64, store->directory, step);
    const bool is_safe = found && found->abandoned && !is_being_saved;
    steps_free(&steps);
    if (status || is_safe)
        return status;

    const struct step_path path = path_in(store, step_keep_name(step));
    if (protect) {
        struct stat about;
        const int fd = file_open(path.text, O_RDONLY | O_CREAT, &about);
        if (fd < 0)
            return error_in(path.text, error_in("cannot create it", fd));
        close(fd);
    } else if (unlink(path.text) && errno != ENOENT) {
        return FAIL_SYSTEM("%s: cannot remove it", path.text);
    }
    return error_in(store->directory, file_sync_parent(path.text));
}
