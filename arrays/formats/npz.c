/* NumPy's .npz: a zip archive of .npy files. As in NumPy, a member is an array by its contents, and
 * its key is its name without ".npy". */

#include "arrays/formats/formats.h"
#include "arrays/support/list.h"
#include "arrays/support/path.h"

#define SUFFIX ".npy"

struct key {
    const char *name; /* The member's. */
    size_t length;    /* Of the part of it that is the key. */
    uint64_t index;
};

static int compare_keys(const struct key *a, const struct key *b)
{
    return a->length != b->length ? compare_numbers(a->length, b->length)
                                  : memcmp(a->name, b->name, a->length);
}

/* NumPy gives the member that comes last in this order: one without the suffix, or the later. */
static int by_key_and_claim(const void *a, const void *b)
{
    const struct key *left = a, *right = b;
    int order = compare_keys(left, right);
    if (!order)
        order = !left->name[left->length] - !right->name[right->length];
    return order ? order : compare_numbers(left->index, right->index);
}

static int by_index(const void *a, const void *b)
{
    return compare_numbers(((const struct key *)a)->index, ((const struct key *)b)->index);
}

/* Gives the number of keys, which are then in the archive's order. */
static size_t list_keys(struct archive *archive, struct key *keys)
{
    for (uint64_t i = 0; i < archive->count; i++) {
        const char *name = archive_name(archive, i), *dot = strrchr(name, '.');
        const bool suffixed = dot && strcmp(dot, SUFFIX) == 0;
        keys[i] = (struct key){name, suffixed ? (size_t)(dot - name) : strlen(name), i};
    }
    qsort(keys, archive->count, sizeof *keys, by_key_and_claim);
    size_t count = 0;
    for (size_t i = 0; i < archive->count; i++)
        if (i + 1 == archive->count || compare_keys(&keys[i], &keys[i + 1]) != 0)
            keys[count++] = keys[i];
    qsort(keys, count, sizeof *keys, by_index);
    return count;
}

static int read_member(struct archive *archive, const struct key *key, struct sluice_source *source)
{
    struct member member;
    int status = archive_member(archive, key->index, &member);
    if (status)
        return status;
    /* What is named as an array and is none has been damaged, unless macOS put it there. */
    if (!path_is_data(key->name, SUFFIX)) {
        char start[NPY_MAGIC_SIZE] = "";
        status = member_read(&member, start, lesser(member.encoding.size, sizeof start));
        if (status || memcmp(start, NPY_MAGIC, sizeof start) != 0)
            return status;
    }
    char *name = strndup(key->name, key->length);
    status = name ? npy_read(&member, name, source) : FAIL_MEMORY();
    free(name);
    return status;
}

int npz_read(struct archive *archive, struct sluice_source *source)
{
    struct key *keys = LIST_NEW(struct key, archive->count);
    if (!keys)
        return FAIL_MEMORY();
    const size_t count = list_keys(archive, keys);
    int status = 0;
    for (size_t i = 0; i < count && !status; i++)
        status = error_in(keys[i].name, read_member(archive, &keys[i], source));
    free(keys);
    if (!status && count && !source->count)
        return FAIL(ENOTSUP, "a zip archive that neither NumPy nor torch.save wrote");
    return status;
}
