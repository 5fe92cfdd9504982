/* More on files of arrays, whatever their format. */

#ifndef SLUICE_FORMATS_H
#define SLUICE_FORMATS_H

#include <sluice.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
    /* For sluice_open_many. A directory without an index holds the shards of a data set: every
     * .safetensors, .npz and .npy below it, sorted by path. Their arrays keep the names that they
     * have in their files, which may repeat. */
    SLUICE_DATA_SHARDS = 1 << 15
};

#ifdef __cplusplus
}
#endif

#endif
