#include "arrays/formats/formats.h"

#include "arrays/checkpoint/open.h"
#include "arrays/support/list.h"
#include "arrays/support/path.h"

#define TAR_MAGIC_OFFSET 257

const char *format_lone_name(const struct sluice_source *source, char name[NAME_MAX + 1])
{
    const char *base = path_base(source->path);
    *(char *)mempcpy(name, base, lesser(path_stem_length(base), NAME_MAX)) = '\0';
    return name;
}

static int read_lone_npy(struct input *input, struct sluice_source *source)
{
    char name[NAME_MAX + 1];
    const struct member whole = {.input = input, .encoding.size = input->size};
    source->is_npy = true;
    return npy_read(&whole, format_lone_name(source, name), source);
}

static int read_archive(struct input *input, struct sluice_source *source)
{
    struct archive archive;
    int status = archive_open(&archive, input);
    if (!status && (status = torch_read(&archive, source)) == NOT_THIS_FORMAT)
        status = npz_read(&archive, source);
    return archive_close(&archive, status);
}

int format_read(struct input *input, struct sluice_source *source)
{
    char start[TAR_MAGIC_OFFSET + sizeof "ustar" - 1] = "";
    int status = input_read(input, 0, start, lesser(input->size, sizeof start), "the header");
    if (status)
        return status;
    if (memcmp(start, CHECKPOINT_MAGIC, strlen(CHECKPOINT_MAGIC)) == 0)
        return checkpoint_read(input, source);
    /* safetensors has no signature, only a length that is far below 2^32, and then JSON. */
    const bool has_length = input->size > 8 && little_endian(start + 4, 4) == 0;
    if (has_length && tfrecord_starts(start))
        return entries_read(input, source, false);
    if (has_length && start[8] == '{')
        return safetensors_read(input, source);
    if (memcmp(start, NPY_MAGIC, NPY_MAGIC_SIZE) == 0)
        return read_lone_npy(input, source);
    if (memcmp(start, "PK\3\4", 4) == 0 || memcmp(start, "PK\5\6", 4) == 0)
        return read_archive(input, source);
    if (memcmp(start + TAR_MAGIC_OFFSET, "ustar", 5) == 0)
        return entries_read(input, source, true);
    if ((status = input_refuse_stand_in(input)))
        return status;

    /* The name says which format's complaint will help. */
    if (path_ends_in(source->path, ".npy"))
        return read_lone_npy(input, source);
    if (path_ends_in(source->path, ".npz") || path_ends_in(source->path, ".pt") ||
        path_ends_in(source->path, ".pth"))
        return FAIL(EBADMSG, "not a %s file: it does not start as a zip archive does",
                    source->path + path_stem_length(source->path));
    if (path_ends_in(source->path, ".tar") || strcasestr(path_base(source->path), ".tfrec"))
        return entries_read(input, source, path_ends_in(source->path, ".tar"));
    if (has_length || path_ends_in(source->path, ".safetensors"))
        return safetensors_read(input, source);
    return FAIL(EBADMSG,
                "not a .npy, .npz, safetensors, PyTorch, checkpoint, tar or TFRecord file");
}
