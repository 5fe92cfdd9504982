#include "tests/fuzz/fuzz.h"

#include "arrays/loader/dataset.h"
#include <errno.h>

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

    sluice_find(NULL, NULL); /* Leaves a sentence that the parser's own must replace. */
    const int status = fuzz_parse(fd, size);
    REQUIRE(status == 0 || (status < 0 && strcmp(sluice_last_error(), "the set is NULL") != 0));
    return status == 0;
}

/* It may be compressed, so only a load shows whether it is in the file. */
static void load_member(const sluice_array *array)
{
    const sluice_part part = {.array = array, .data = malloc(array->size + 1)};
    const int status = sluice_load(&part, 1, SLUICE_NO_STREAM, NULL);
    REQUIRE(status == 0 || status == -EBADMSG);
    free(part.data);
}

int fuzz_open(int fd, size_t size, bool tiled)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    sluice_set *set;
    const int status = sluice_open(path, &set);
    REQUIRE(status == 0 || strncmp(sluice_last_error(), path, strlen(path)) == 0);
    uint64_t end = size, measured;
    for (size_t i = sluice_count(set); i-- > 0;) {
        const sluice_array *array = sluice_at(set, i);
        REQUIRE(array->offset >= 10 && *array->descr);
        if (!tiled && array->encoding)
            load_member(array);
        else
            REQUIRE(array->offset <= size && (tiled ? array->size == end - array->offset
                                                    : array->size <= size - array->offset));
        REQUIRE(sluice_part_size(&(sluice_part){.array = array}, &measured) == 0);
        REQUIRE(measured == array->size);
        end = array->offset;
    }
    sluice_close(set);
    return status;
}

int fuzz_dataset(int fd, size_t size, sluice_dataset_kind kind, uint64_t least)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    sluice_dataset *dataset;
    const sluice_dataset_options options = {sizeof options, .kind = kind};
    const int status = sluice_dataset_open(&(const char *){path}, 1, &options, &dataset);
    REQUIRE(status == 0 || strncmp(sluice_last_error(), path, strlen(path)) == 0);
    if (status)
        return status;
    const uint64_t samples = dataset->info.samples;
    for (uint64_t number = 0; number < samples; number++) {
        size_t present = 0;
        for (size_t field = 0; field < dataset->fields.count; field++) {
            struct sample sample;
            dataset->find(dataset->index, number, field, &sample);
            REQUIRE(sample.array.offset <= size && sample.array.size <= size - sample.array.offset);
            present += sample.array.source && *sample.array.name;
        }
        REQUIRE(present);
    }
    sluice_dataset_close(dataset);
    return samples < least ? FAIL(EBADMSG, "too few samples") : 0;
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
