#include "common/input.h"

#include "common/program.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

bool input_open(struct input *input, const char *path, struct problem *problem)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return REFUSE(problem, "%s", strerror(errno));
    if (!S_ISREG(status.st_mode))
        return REFUSE(problem, "not a regular file");
    input->size = (uint64_t)status.st_size;
    input->fd = open(path, O_RDONLY | O_CLOEXEC);
    return input->fd >= 0 || REFUSE(problem, "%s", strerror(errno));
}

static bool holds(const struct input *input, uint64_t offset, size_t size, const char *what,
                  struct problem *problem)
{
    return (offset <= input->size && size <= input->size - offset) ||
           REFUSE(problem, "truncated: the file ends inside %s, after %" PRIu64 " bytes", what,
                  input->size);
}

bool input_read(const struct input *input, uint64_t offset, void *bytes, size_t size,
                const char *what, struct problem *problem)
{
    if (!holds(input, offset, size, what, problem))
        return false;
    for (size_t done = 0; done < size;) {
        const ssize_t got =
            pread(input->fd, (char *)bytes + done, size - done, (off_t)(offset + done));
        if (got <= 0)
            return REFUSE(problem, "cannot read %s: %s", what,
                          got ? strerror(errno) : "the file has shrunk");
        done += (size_t)got;
    }
    return true;
}

char *input_load(const struct input *input, uint64_t offset, size_t size, const char *what,
                 struct problem *problem)
{
    if (!holds(input, offset, size, what, problem))
        return NULL;
    char *bytes = allocate(size + 1, 1);
    if (input_read(input, offset, bytes, size, what, problem))
        return bytes;
    free(bytes);
    return NULL;
}

bool input_is_no_stand_in(const struct input *input, struct problem *problem)
{
    static const struct {
        const char *start, *what;
    } stand_ins[] = {
        {"version https://git-lfs", "a Git LFS pointer, not the data: run 'git lfs pull'"},
        {"PK\3\4", "a zip archive, such as a .npz or PyTorch file: unpack or convert it"},
        {"\x1f\x8b\x08", "compressed with gzip: decompress it"},
        {"<!doctype html", "a web page, probably from a failed download"},
        {"<html", "a web page, probably from a failed download"},
    };
    char start[32] = "";
    if (pread(input->fd, start, sizeof start - 1, 0) == 0)
        return REFUSE(problem, "truncated: the file is empty");
    for (size_t i = 0; i < sizeof stand_ins / sizeof *stand_ins; i++)
        if (strncasecmp(start, stand_ins[i].start, strlen(stand_ins[i].start)) == 0)
            return REFUSE(problem, "the file is %s", stand_ins[i].what);
    return true;
}

bool is_data_file(const char *name, const char *extension)
{
    const size_t length = strlen(name), tail = strlen(extension);
    return length >= tail && strcasecmp(name + length - tail, extension) == 0 &&
           strncmp(name, "._", 2) != 0;
}

uint64_t little_endian(const void *bytes, size_t size)
{
    uint64_t value = 0;
    while (size--)
        value = value << 8 | ((const unsigned char *)bytes)[size];
    return value;
}
