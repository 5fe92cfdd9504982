/* DLPack's layouts. Distributions still ship headers from before its versioned form. */

#pragma once

#include "native.h"

struct dlpack_tensor {
    char *data;
    int32_t device_type, device;
    int32_t dimensions;
    uint8_t type_code, bits;
    uint16_t lanes;
    const int64_t *shape, *strides;
    uint64_t byte_offset;
};

struct dlpack_legacy {
    struct dlpack_tensor tensor;
    void *context;
    void (*deleter)(struct dlpack_legacy *);
};

struct dlpack_versioned {
    uint32_t major, minor;
    void *context;
    void (*deleter)(struct dlpack_versioned *);
    uint64_t flags;
    struct dlpack_tensor tensor;
};

enum {
    DLPACK_READ_ONLY = 1,
    DLPACK_COPIED = 2
};

PyObject *export_dlpack(PyObject *module, PyObject *args);
