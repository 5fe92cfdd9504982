#include "tests/samples/fuzz.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

void fuzz_require(bool holds, const char *condition)
{
    if (holds)
        return;
    fprintf(stderr, "Does not hold: %s\n", condition);
    abort();
}

bool fuzz_one(const unsigned char *bytes, size_t size)
{
    static int fd = -1;
    if (fd < 0)
        fd = memfd_create("fuzz", MFD_CLOEXEC);
    REQUIRE(pwrite(fd, bytes, size, 0) == (ssize_t)size && ftruncate(fd, (off_t)size) == 0);

    struct problem problem = {""};
    const bool accepted = fuzz_parse(&(struct input){fd, size}, &problem);
    REQUIRE(accepted || problem.text[0]);
    return accepted;
}

int LLVMFuzzerTestOneInput(const unsigned char *bytes, size_t size);
int LLVMFuzzerTestOneInput(const unsigned char *bytes, size_t size)
{
    unsigned char repaired[FUZZ_MAX_SIZE];
    fuzz_one(bytes, size);
    if (size <= sizeof repaired) {
        memcpy(repaired, bytes, size);
        fuzz_repair(repaired, size);
        fuzz_one(repaired, size);
    }
    return 0;
}
