/* The input is the pickle, which is put into an archive beside one storage. */

#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/zip_writer.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define STORAGE_SIZE 240
#define LARGEST_LOAD 65536

const char *const fuzz_words[] = {
    "(",
    ")",
    "]",
    "}",
    "t",
    "R",
    "b",
    "a",
    "e",
    "s",
    "u",
    "Q",
    "N",
    "\x85",
    "\x86",
    "\x93",
    "\x94",
    "h\1",
    "h\2",
    "q\1",
    "K\1",
    "K\2",
    "K\7",
    "K\x10",
    "\x88",
    "\x8a\1\xff",
    "J\xff\xff\xff\x7f",
    "\x8a\x08\xff\xff\xff\xff\xff\xff\xff\x7f",
    "ctorch\nfloat4_e2m1fn_x2\n",
    "ctorch\nSize\n",
    NULL,
};

#define STORAGE(type, count)                                                                       \
    "(U\7storagec" type "\nU\1"                                                                    \
    "0U\3cpuK" count "tQ"
#define SHORTS STORAGE("torch\nShortStorage", "\x78")
#define VIEW "K\1K\2K\3K\4\x87K\1K\x14K\2\x87\x89N"
#define SEED(text)                                                                                 \
    {                                                                                              \
        text, sizeof(text) - 1                                                                     \
    }

size_t fuzz_seed(unsigned char bytes[FUZZ_MAX_SIZE], unsigned variant)
{
    static const struct {
        const char *bytes;
        size_t size;
    } seeds[] = {
        SEED("\x80\2}q\0(U\1actorch._utils\n_rebuild_tensor_v2\nq\1(" SHORTS "q\2" VIEW "tRU\1bh\1("
             "h\2K\0K\3K\5\x86K\0K\2\x86\x89NtRU\1c](K\1G\x3f\xe0\0\0\0\0\0\0Ne"
             "u."),
        SEED("\x80\4ccollections\nOrderedDict\n\x94)R\x94K\7"
             "ctorch._utils\n_rebuild_parameter_with_state\n("
             "ctorch._utils\n_rebuild_tensor_v3\n(" STORAGE("torch.storage\nUntypedStorage", "\xf0")
                 VIEW
             "\x8c\5torch\x8c\6uint32\x93tR\x88N}U\1x\x8a\x09\1\2\3\4\5\6\7\x08\xf9stRs}b."),
        SEED(
            "\x80\2]q\1(ctorch._tensor\n_rebuild_from_type_v2\n(ctorch._utils\n_rebuild_tensor_v2\n"
            "ctorch\nTensor\n(" SHORTS "q\2" VIEW "t}U\1sh\2stRc__builtin__\nset\n]K\1a\x85Re."),
    };
    memcpy(bytes, seeds[variant].bytes, seeds[variant].size);
    return seeds[variant].size;
}

/* The archive around it is made afresh. */
void fuzz_repair(unsigned char *bytes, size_t size)
{
    (void)bytes, (void)size;
}

/* Each element must be the one of the file that its strides lead to. */
static void check_load(const sluice_array *array, const unsigned char *file, size_t file_size)
{
    static unsigned char loaded[LARGEST_LOAD];
    REQUIRE(sluice_load(&(sluice_part){.array = array, .data = loaded}, 1, SLUICE_NO_STREAM,
                        NULL) == 0);
    const size_t size = array->strides ? sluice_dtype_bits(array->dtype) / 8 : array->size;
    for (size_t at = 0; at < array->size; at += size) {
        uint64_t offset = array->offset, rest = at / size;
        for (unsigned i = array->ndim; array->strides && i-- > 0; rest /= array->shape[i])
            offset += rest % array->shape[i] * array->strides[i];
        REQUIRE(offset + size <= file_size && memcmp(loaded + at, file + offset, size) == 0);
    }
}

int fuzz_parse(int fd, size_t size)
{
    static int archive = -1;
    if (archive < 0)
        archive = memfd_create("archive", MFD_CLOEXEC);
    unsigned char pickle[FUZZ_MAX_SIZE], storage[STORAGE_SIZE], file[2 * FUZZ_MAX_SIZE];
    size = (size_t)pread(fd, pickle, sizeof pickle, 0);
    for (size_t i = 0; i < sizeof storage; i++)
        storage[i] = (unsigned char)i;
    const struct zip_member members[] = {{"a/data.pkl", pickle, size, false},
                                         {"a/data/0", storage, sizeof storage, false}};
    size = write_zip(file, members, 2, false);
    REQUIRE(pwrite(archive, file, size, 0) == (ssize_t)size && !ftruncate(archive, (off_t)size));

    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", archive);
    sluice_set *set;
    const int status = sluice_open(path, &set);
    REQUIRE(!status || status == -EBADMSG || status == -ENOTSUP || status == -EFBIG);
    for (size_t i = 0; i < sluice_count(set); i++)
        if (sluice_at(set, i)->size <= LARGEST_LOAD)
            check_load(sluice_at(set, i), file, size);
    sluice_close(set);
    return status;
}
