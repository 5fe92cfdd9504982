#include "arrays/formats/input.h"

#include "arrays/source.h"
#include "arrays/support/file.h"
#include "arrays/support/list.h"

#include <fcntl.h>
#include <inttypes.h>
#include <strings.h>

int input_start(struct input *input, int fd, uint64_t size)
{
    *input = (struct input){.fd = fd, .size = size};
    if (size > TINY_FILE_SIZE) {
        /* Read-ahead would fetch data that a slice never needs, or a direct read fetches again. */
        posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM);
        return 0;
    }
    input->window = malloc(size + 1);
    input->window_size = size;
    return input->window ? file_read(fd, input->window, size, 0) : FAIL_MEMORY();
}

static int check_range(const struct input *input, uint64_t offset, size_t size, const char *what)
{
    if (offset <= input->size && size <= input->size - offset)
        return 0;
    return FAIL(EBADMSG, "truncated: the file ends inside %s, after %" PRIu64 " bytes", what,
                input->size);
}

int input_read(struct input *input, uint64_t offset, void *bytes, size_t size, const char *what)
{
    int status = check_range(input, offset, size, what);
    if (status || size == 0)
        return status;
    if (offset + size <= input->window_size) {
        memcpy(bytes, input->window + offset, size);
        return 0;
    }
    if (offset < input->pages_start || offset + size > input->pages_end) {
        if (size > INPUT_PAGE)
            return file_read(input->fd, bytes, size, offset);
        const uint64_t start = offset / INPUT_PAGE * INPUT_PAGE;
        const uint64_t end = lesser(align_up(offset + size, INPUT_PAGE), input->size);
        status = file_read(input->fd, input->pages, end - start, start);
        input->pages_start = start;
        input->pages_end = status ? start : end;
    }
    if (!status)
        memcpy(bytes, input->pages + (offset - input->pages_start), size);
    return status;
}

int input_load(struct input *input, uint64_t offset, size_t size, const char *what, char **text)
{
    int status = check_range(input, offset, size, what);
    if (status)
        return status;
    *text = malloc(size + 1);
    if (!*text)
        return FAIL_MEMORY();
    (*text)[size] = '\0';
    status = input_read(input, offset, *text, size, what);
    if (status)
        free(*text);
    return status;
}

int input_refuse_stand_in(struct input *input)
{
    static const struct {
        const char *start, *what;
        int code;
    } stand_ins[] = {
        {"version https://git-lfs", "a Git LFS pointer, not the data: run 'git lfs pull'", EBADMSG},
        {"<!doctype html", "a web page, probably from a failed download", EBADMSG},
        {"<html", "a web page, probably from a failed download", EBADMSG},
        {"\x1f\x8b\x08", "compressed with gzip: decompress it", ENOTSUP},
        {"\x28\xb5\x2f\xfd", "compressed with zstd: decompress it", ENOTSUP},
        {"\3757zXZ", "compressed with xz: decompress it", ENOTSUP},
        {"BZh", "compressed with bzip2: decompress it", ENOTSUP},
        {"\x80\x02\x8a\x0a", "in the format of PyTorch before 1.6: save it again with torch.save",
         ENOTSUP},
        {"\x80\x04\x95", "a Python pickle: save the arrays themselves", ENOTSUP},
        {"\x80\x05\x95", "a Python pickle: save the arrays themselves", ENOTSUP},
    };
    if (input->size == 0)
        return FAIL(EBADMSG, "truncated: the file is empty");
    char start[32] = "";
    const int status = input_read(input, 0, start, lesser(input->size, sizeof start - 1), "it");
    for (size_t i = 0; !status && i < sizeof stand_ins / sizeof *stand_ins; i++)
        if (strncasecmp(start, stand_ins[i].start, strlen(stand_ins[i].start)) == 0)
            return FAIL(stand_ins[i].code, "the file is %s", stand_ins[i].what);
    return status;
}

uint64_t little_endian(const void *bytes, size_t size)
{
    uint64_t value = 0;
    while (size--)
        value = value << 8 | ((const unsigned char *)bytes)[size];
    return value;
}
