#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/zip_writer.h"

const char *const fuzz_words[] = {
    "PK\1\2",           "PK\3\4", "PK\5\6", "PK\6\6", "PK\6\7", "\xff\xff",
    "\xff\xff\xff\xff", "\x08",   ".npy",   "9",      NULL,
};

#define MEMBER                                                                                     \
    "\x93NUMPY\1\0\x34\0{'descr':'<i2','fortran_order':False,'shape':(2,3)}\n0123456789ab"

size_t fuzz_seed(unsigned char bytes[FUZZ_MAX_SIZE], unsigned variant)
{
    const struct zip_member members[] = {{"a.npy", MEMBER, sizeof MEMBER - 1, false},
                                         {"b", MEMBER, sizeof MEMBER - 1, true}};
    return write_zip(bytes, members, variant ? 2 : 1, variant == 2);
}

/* Checksums are compared after the headers have been parsed. */
void fuzz_repair(unsigned char *bytes, size_t size)
{
    (void)bytes, (void)size;
}

int fuzz_parse(int fd, size_t size)
{
    return fuzz_open(fd, size, false);
}
