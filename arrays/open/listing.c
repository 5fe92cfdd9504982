#include "arrays/open/listing.h"

#include "arrays/engine/saves.h"
#include "arrays/support/list.h"
#include "arrays/support/path.h"

#include <dirent.h>
#include <fnmatch.h>
#include <limits.h>
#include <search.h>
#include <sys/stat.h>

int listing_add(struct listing *listing, const char *directory, const char *name)
{
    char *path = LIST_GROW(listing->paths, listing->count) ? path_join(directory, name) : NULL;
    if (!path)
        return FAIL_MEMORY();
    listing->paths[listing->count++] = path;
    return 0;
}

void listing_free(struct listing *listing)
{
    while (listing->count)
        free(listing->paths[--listing->count]);
    free((void *)listing->paths);
    listing->paths = NULL;
}

static void free_entries(struct dirent **entries, int count)
{
    while (count--)
        free(entries[count]);
    free((void *)entries);
}

static bool name_matches(const char *name, const char *pattern)
{
    return fnmatch(pattern, name, FNM_CASEFOLD | FNM_PERIOD) == 0;
}

int listing_scan(struct listing *listing, const char *directory, const char *pattern)
{
    struct dirent **entries;
    const int count = scandir(directory, &entries, NULL, versionsort);
    if (count < 0)
        return FAIL_SYSTEM("%s", directory);
    int status = 0;
    for (int i = 0; i < count && !status; i++)
        if (name_matches(entries[i]->d_name, pattern))
            status = listing_add(listing, directory, entries[i]->d_name);
    free_entries(entries, count);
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

/* Not alphasort: every rank must get the same order, whatever its locale. */
static int by_name(const struct dirent **a, const struct dirent **b)
{
    return strcmp((*a)->d_name, (*b)->d_name);
}

static int by_path(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static int enter(struct walk *walk, const char *directory, const struct stat *status);

static int visit(struct walk *walk, const char *directory, const struct dirent *entry)
{
    char *path = path_join(directory, entry->d_name);
    if (!path)
        return FAIL_MEMORY();
    const char *relative = path + walk->root_length;
    const bool wanted = walk->wants(relative + (*relative == '/'), walk->words);
    const bool hidden = *entry->d_name == '.';
    const bool unknown = entry->d_type == DT_LNK || entry->d_type == DT_UNKNOWN;

    struct stat status = {0};
    const int error = (unknown || entry->d_type == DT_DIR) && stat(path, &status) ? errno : 0;
    int result = 0;
    if (S_ISDIR(status.st_mode))
        result = hidden ? 0 : enter(walk, path, &status);
    else if (wanted || (!hidden && error && error != ENOENT && error != ELOOP))
        result = listing_add(walk->listing, NULL, path);
    free(path);
    return result;
}

static int enter(struct walk *walk, const char *directory, const struct stat *status)
{
    struct place *place = malloc(sizeof *place);
    if (!place)
        return FAIL_MEMORY();
    *place = (struct place){status->st_dev, status->st_ino};
    struct place **found = (struct place **)tsearch(place, &walk->visited, by_place);
    if (!found || *found != place) {
        free(place);
        return found ? 0 : FAIL_MEMORY();
    }

    struct dirent **entries;
    const int count = scandir(directory, &entries, NULL, by_name);
    if (count < 0)
        return errno == EACCES ? listing_add(walk->listing, NULL, directory)
                               : FAIL_SYSTEM("%s", directory);
    int result = 0;
    for (int i = 0; i < count && !result; i++)
        result = visit(walk, directory, entries[i]);
    free_entries(entries, count);
    return result;
}

static int search(struct walk walk, const char *directory)
{
    struct stat status;
    if (stat(directory, &status))
        return FAIL_SYSTEM("%s", directory);
    struct listing *listing = walk.listing;
    const size_t first = listing->count;
    walk.root_length = strlen(directory);
    const int result = enter(&walk, directory, &status);
    tdestroy(walk.visited, free);
    /* The walk's own order differs: it has "cat/x" before "cat-big/x". */
    if (listing->count > first)
        qsort((void *)(listing->paths + first), listing->count - first, sizeof(char *), by_path);
    return result;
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
