/* The .npy files under a directory, and the order in which each epoch takes them. */

#pragma once

#include "loader/npy.h"
#include "loader/options.h"

struct sample {
    char *path;
    struct npy_array array;
    uint64_t device_checksum; /* From the latest load. */
    uint64_t host_checksum;
    bool has_host_checksum;
};

struct dataset {
    struct sample *samples; /* By name, so that every process has the same list. */
    size_t count;
    size_t bad; /* Files and directories that could not be read. */
    uint64_t bytes, largest;
};

/* Reads every header, and names each bad file on standard error. Keeps no file open. */
struct dataset dataset_scan(const char *directory);
void dataset_free(const struct dataset *dataset);

/* Fills `order`, which has room for the whole data set, with this rank's share of the epoch, and
 * returns its length. The shares of all ranks hold each file once. */
size_t dataset_order(const struct dataset *dataset, const struct options *options, unsigned epoch,
                     struct sample **order);
