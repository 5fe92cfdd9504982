/* The pages behind allocations, and what keeps the host out of the device's.
 *
 * Where the processor has protection keys, device pages carry a key that a thread holds only while
 * it does the device's work. Elsewhere a device address is a reservation with no access, and the
 * bytes lie at a second address. */

#pragma once

#include <stdbool.h>
#include <stddef.h>

struct pages {
    char *address; /* What the user is given. */
    char *bytes;   /* Where the device's work finds the contents. */
};

void pages_start(void);

/* Whether a device address differs from that of its bytes. */
bool pages_are_shadowed(void);

bool pages_map(struct pages *pages, size_t size, bool device_only);
void pages_unmap(const struct pages *pages, size_t size);

/* Whether the process has memory at all of the range. */
bool pages_exist(const void *address, size_t size);

/* Lets the calling thread touch the bytes of device memory, or stops it again. */
void pages_allow_device(bool allow);
