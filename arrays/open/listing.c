#include "arrays/open/listing.h"

#include "arrays/engine/saves.h"
#include "arrays/support/list.h"
#include "arrays/support/path.h"

#include <dirent.h>
#include <fnmatch.h>
#include <limits.h>
#include <search.h>
#include <sys/stat.h>

/* Takes over `path`, which is NULL when memory has run out. */
static int take_path(struct listing *listing, char *path)
{
    if (!path || !LIST_GROW(listing->paths, listing->count)) {
        free(path);
        return FAIL_MEMORY();
    }
    listing->paths[listing->count++] = path;
    return 0;
}

int listing_add(struct listing *listing, const char *directory, const char *name)
{
    return take_path(listing, path_join(directory, name));
}

void listing_free(struct listing *listing)
{
    while (listing->count)
        free(listing->paths[--listing->count]);
    free((void *)listing->paths);
    listing->paths = NULL;
}

static int by_bytes(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static int by_version(const void *a, const void *b)
{
    return strverscmp(*(const char *const *)a, *(const char *const *)b);
}

/* By no locale, since every rank must get the same order. */
static void sort_from(struct listing *listing, size_t first,
                      int (*order)(const void *, const void *))
{
    if (listing->count > first)
        qsort((void *)(listing->paths + first), listing->count - first, sizeof(char *), order);
}

void listing_sort_by_numbers(struct listing *listing, size_t first)
{
    sort_from(listing, first, by_version);
}

typedef int visitor(void *context, const char *directory, const struct dirent *entry);

static int each_entry(const char *directory, visitor *visit, void *context)
{
    DIR *entries = opendir(directory);
    int status = entries ? 0 : FAIL_SYSTEM("%s", directory);
    for (const struct dirent *entry; entries && !status;) {
        errno = 0;
        if (!(entry = readdir(entries))) {
            status = errno ? FAIL_SYSTEM("%s", directory) : 0;
            break;
        }
        status = visit(context, directory, entry);
    }
    if (entries)
        closedir(entries);
    return status;
}

static bool name_matches(const char *name, const char *pattern)
{
    return fnmatch(pattern, name, FNM_CASEFOLD | FNM_PERIOD) == 0;
}

struct scan {
    struct listing found;
    const char *const *patterns, *const *best; /* The best so far may be the NULL at their end. */
};

static int keep_best(void *context, const char *directory, const struct dirent *entry)
{
    struct scan *scan = context;
    const char *const *pattern = scan->patterns;
    while (pattern <= scan->best && *pattern && !name_matches(entry->d_name, *pattern))
        pattern++;
    if (pattern > scan->best || !*pattern)
        return 0;
    if (pattern < scan->best)
        listing_free(&scan->found);
    scan->best = pattern;
    return listing_add(&scan->found, directory, entry->d_name);
}

int listing_scan(struct listing *found, const char *directory, const char *const *patterns)
{
    struct scan scan = {.patterns = patterns, .best = patterns};
    while (*scan.best)
        scan.best++;
    const int status = each_entry(directory, keep_best, &scan);
    *found = scan.found;
    listing_sort_by_numbers(found, 0);
    return status;
}

/* Copies the first name of a path, and gives the rest, or NULL if there is no more. */
static const char *take_name(const char *path, char name[NAME_MAX + 1])
{
    const size_t length = strcspn(path, "/");
    *(char *)mempcpy(name, path, lesser(length, NAME_MAX)) = '\0';
    return path[length] ? path + length + 1 : NULL;
}

/* With `deep`, any folders may come before the pattern, as they may after a "**" in it. */
static bool path_matches(const char *path, const char *pattern, bool deep)
{
    char name[NAME_MAX + 1], wanted[NAME_MAX + 1];
    const char *below = take_name(path, name), *rest = take_name(pattern, wanted);
    if (strcmp(wanted, "**") == 0)
        return path_matches(path, rest ? rest : "*", true);
    if (!below == !rest && name_matches(name, wanted) &&
        (!below || path_matches(below, rest, false)))
        return true;
    return deep && below && path_matches(below, pattern, true);
}

static bool has_pattern(const char *path, const char *const *patterns)
{
    while (*patterns && !path_matches(path, *patterns, true))
        patterns++;
    return *patterns;
}

static bool has_extension(const char *path, const char *const *extensions)
{
    while (*extensions && !path_is_data(path, *extensions))
        extensions++;
    return *extensions;
}

struct walk {
    struct listing *listing;
    bool (*wants)(const char *relative_path, const char *const *words);
    const char *const *words;
    size_t root_length;
    void *visited; /* A tree of struct place. */
};

struct place {
    uint64_t device, inode;
};

static int by_place(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct place));
}

/* One directory of a walk. */
struct level {
    struct walk *walk;
    struct listing folders;
};

static int visit(void *context, const char *directory, const struct dirent *entry)
{
    struct level *level = context;
    const struct walk *walk = level->walk;
    char *path = path_join(directory, entry->d_name);
    if (!path)
        return FAIL_MEMORY();
    const char *relative = path + walk->root_length;
    const bool hidden = *entry->d_name == '.';
    struct stat status = {.st_mode = DTTOIF(entry->d_type)};
    const bool unknown = entry->d_type == DT_LNK || entry->d_type == DT_UNKNOWN;
    const bool barred = unknown && stat(path, &status) && errno != ENOENT && errno != ELOOP;
    if (S_ISDIR(status.st_mode) && !hidden)
        return take_path(&level->folders, path);
    if (!S_ISDIR(status.st_mode) &&
        ((barred && !hidden) || walk->wants(relative + (*relative == '/'), walk->words)))
        return take_path(walk->listing, path);
    free(path);
    return 0;
}

/* Gives 1 if the walk has been there. */
static int mark_visited(struct walk *walk, const char *directory)
{
    struct stat status;
    if (stat(directory, &status))
        return FAIL_SYSTEM("%s", directory);
    struct place *place = malloc(sizeof *place);
    if (!place)
        return FAIL_MEMORY();
    *place = (struct place){status.st_dev, status.st_ino};
    struct place **found = (struct place **)tsearch(place, &walk->visited, by_place);
    if (found && *found == place)
        return 0;
    free(place);
    return found ? 1 : FAIL_MEMORY();
}

static int enter(struct walk *walk, const char *directory)
{
    struct level level = {.walk = walk};
    int status = mark_visited(walk, directory);
    if (!status)
        status = each_entry(directory, visit, &level);
    if (status == -EACCES)
        status = listing_add(walk->listing, NULL, directory);
    /* So that a folder with several names always gets the same one. */
    sort_from(&level.folders, 0, by_bytes);
    for (size_t i = 0; i < level.folders.count && !status; i++)
        status = enter(walk, level.folders.paths[i]);
    listing_free(&level.folders);
    return status < 0 ? status : 0;
}

static int search(struct walk walk, const char *directory)
{
    const size_t first = walk.listing->count;
    walk.root_length = strlen(directory);
    const int status = enter(&walk, directory);
    tdestroy(walk.visited, free);
    sort_from(walk.listing, first, by_bytes);
    return status;
}

int listing_walk(struct listing *listing, const char *directory, const char *const *extensions)
{
    return search((struct walk){listing, has_extension, extensions, 0, NULL}, directory);
}

int listing_glob(struct listing *listing, const char *directory, const char *const *patterns)
{
    return search((struct walk){listing, has_pattern, patterns, 0, NULL}, directory);
}

int paths_check(const char *const *paths, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!paths || !paths[i])
            return FAIL(EINVAL, "path %zu is NULL", i);
        saves_await(paths[i]);
    }
    return 0;
}

bool paths_is_directory(const char *path, size_t count)
{
    static const char *const extensions[] = {".npy", ".npz", ".safetensors", NULL};
    struct stat status;
    return !(count > 1 && has_extension(path, extensions)) && stat(path, &status) == 0 &&
           S_ISDIR(status.st_mode);
}
