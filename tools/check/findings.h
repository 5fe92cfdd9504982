/* What `sluice check` has found. It is plain data in memory shared with the probing process. */

#pragma once

#include "tools/common/hip.h"
#include "tools/common/library.h"

/* From the best to the worst. */
enum level {
    LEVEL_OK,
    LEVEL_NOTE, /* Worth knowing, and usual on a healthy machine. */
    LEVEL_SLOW, /* It works, by a slower path. */
    LEVEL_NO_GPU,
    LEVEL_FAILED
};

struct finding {
    const char *topic;
    enum level level;
    char text[2048];
    const char *fix; /* A constant, or NULL. */
};

struct checkup {
    const char *path;
    struct runtime runtime;
    bool has_runtime;
    unsigned count;
    struct finding findings[24];
};

void found(struct checkup *checkup, const char *topic, enum level level, const char *fix,
           const char *format, ...) PRINTF_LIKE(5, 6);

enum status findings_status(const struct checkup *checkup);
void findings_print(const struct checkup *checkup, FILE *out);
json_t *findings_as_json(const struct checkup *checkup);

/* The probes. Those that take a library need its driver open. */
void check_runtime(struct checkup *checkup, const char *wish);
void check_machine(struct checkup *checkup, const struct library *library,
                   const hipFileExtInfo_t *info);
void check_path(struct checkup *checkup, const struct library *library,
                const hipFileExtInfo_t *info);
void check_topology(struct checkup *checkup, const struct library *library, hipFileHandle_t handle);

/* Moves bytes by every kind of call and compares them. With `may_write` it overwrites the file.
 * Otherwise it reads up to the first ROUND_TRIP_SIZE bytes. `moved` is how many each call took. */
#define ROUND_TRIP_SIZE (3 * MIB + 4097)
bool round_trip(const struct library *library, hipFileHandle_t handle, int fd, bool may_write,
                bool on_device, size_t *moved, struct problem *problem);
