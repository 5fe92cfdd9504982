#include "arrays/support/path.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

char *path_join(const char *directory, const char *path)
{
    if (!directory || !*directory || !*path || *path == '/')
        return strdup(path);
    char *joined = malloc(strlen(directory) + strlen(path) + 2);
    if (!joined)
        return NULL;
    char *end = stpcpy(joined, directory);
    if (end[-1] != '/')
        *end++ = '/';
    stpcpy(end, path);
    return joined;
}

const char *path_base(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

char *path_directory(const char *path)
{
    const size_t length = (size_t)(path_base(path) - path);
    return length ? strndup(path, length) : strdup(".");
}

size_t path_stem_length(const char *path)
{
    const char *dot = strrchr(path_base(path), '.');
    return dot ? (size_t)(dot - path) : strlen(path);
}

bool path_ends_in(const char *path, const char *extension)
{
    const size_t length = strlen(path), tail = strlen(extension);
    return length >= tail && strcasecmp(path + length - tail, extension) == 0;
}

bool path_is_data(const char *path, const char *extension)
{
    return path_ends_in(path, extension) && strncmp(path_base(path), "._", 2) != 0;
}
