/* Labels from folders, numbered as torchvision's ImageFolder does: by the sorted names of all the
 * folders at the top, whether or not they hold a sample. */

#include "arrays/loader/dataset.h"
#include "arrays/support/list.h"

#include <dirent.h>

static int by_text(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static int add_folders(struct listing *classes, const char *path)
{
    DIR *directory = opendir(path);
    if (!directory)
        return FAIL_SYSTEM("%s", path);
    int status = 0;
    struct stat about;
    for (const struct dirent *entry; !status && (entry = readdir(directory));)
        if (entry->d_name[0] != '.' && entry->d_type != DT_REG &&
            fstatat(dirfd(directory), entry->d_name, &about, 0) == 0 && S_ISDIR(about.st_mode))
            status = listing_add(classes, NULL, entry->d_name);
    closedir(directory);
    return status;
}

static void sort_unique(struct listing *classes)
{
    if (classes->count)
        qsort((void *)classes->paths, classes->count, sizeof *classes->paths, by_text);
    size_t kept = 0;
    for (size_t i = 0; i < classes->count; i++)
        if (kept && strcmp(classes->paths[kept - 1], classes->paths[i]) == 0)
            free(classes->paths[i]);
        else
            classes->paths[kept++] = classes->paths[i];
    classes->count = kept;
}

/* The part of `file` below `root`, which is empty if it was named itself. */
static const char *below(const char *root, const char *file)
{
    file += strlen(root);
    return file + strspn(file, "/");
}

static int folder_against(const void *relative, const void *class)
{
    const char *name = *(char *const *)class;
    const size_t length = strcspn(relative, "/");
    const int order = strncmp(relative, name, length);
    return order ? order : -(name[length] != '\0');
}

int classes_find(sluice_dataset *dataset, const char *const *paths, const size_t *ends,
                 size_t count)
{
    struct listing *classes = &dataset->classes;
    char *const *files = dataset->files.paths;
    int status = 0;
    for (size_t root = 0, i = 0; root < count && !status; i = ends[root++]) {
        while (i < ends[root] && !strchr(below(paths[root], files[i]), '/'))
            i++;
        if (i < ends[root])
            status = add_folders(classes, paths[root]);
    }
    if (status || !classes->count)
        return status;
    sort_unique(classes);

    int64_t *labels = LIST_NEW(int64_t, dataset->files.count);
    if (!labels || !(dataset->labels = source_create(NULL, "labels", 0))) {
        free(labels);
        return FAIL_MEMORY();
    }
    dataset->labels->contents = (char *)labels;
    dataset->labels->size = dataset->files.count * sizeof *labels;
    for (size_t root = 0, i = 0; root < count; root++) {
        for (; i < ends[root]; i++) {
            char **found = (char **)bsearch(below(paths[root], files[i]), (void *)classes->paths,
                                            classes->count, sizeof(char *), folder_against);
            if (!found)
                return FAIL(EINVAL,
                            "%s: lies in no class folder, though other files do: move it, or ask "
                            "for no labels",
                            files[i]);
            labels[i] = found - classes->paths;
        }
    }
    return 0;
}
