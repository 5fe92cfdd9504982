/* The files, buffers and stream of a scenario, and the judgement of what it did to them.
 *
 * Each transfer has a slot: the same range of a file and of a buffer. A read finds the pattern in
 * the file, a write finds it in the buffer, and the other side starts as zeros. */

#pragma once

#include "tests/faults/injection.h"
#include "tests/rig/bare.h"

enum slot_name {
    DEVICE_READ,
    DEVICE_WRITE,
    HOST_READ,
    HOST_WRITE,
    SLOTS
};

#define REFUSED ((ssize_t)-77777) /* The result of a transfer that never began. */

struct slot {
    bool write;
    void *base;
    size_t size;
    hoff_t offset;
    ssize_t result;
};

struct world {
    int fd;
    hipFileHandle_t handle;
    uint8_t *host;
    void *device;
    size_t size;
    hipStream_t stream;
    struct slot slots[SLOTS];
};

void world_create(struct world *world);
/* Puts the bytes and results back as they were. */
void world_reset(struct world *world);
/* Each slot has the right bytes or an excusable error, and nothing outside the slots changed. */
void world_check(const struct world *world);
void world_destroy(struct world *world);

/* Whether the call succeeded. A failure has to be excusable, and has to have left a message. */
bool succeeded(hipFileError_t error);

/* The fault may hit the scenario's own HIP calls. It comes only once. */
#define OWN_HIP(call) CHECK((call) == hipSuccess || (injected() && (call) == hipSuccess))

/* If it is open. */
void close_driver(void);

struct scenario {
    const char *name;
    void (*run)(struct world *world);
    const char *variable, *value; /* Set in the environment, unless NULL. */
    bool has_batch;
};

/* It ends with an entry whose name is NULL. */
extern const struct scenario scenarios[];
