/* Host memory for contenders, and the count of what each of them makes resident. */

#pragma once

#include "tools/common/problem.h"

/* Zeroed, resident, and in huge pages where the kernel has them; or NULL. */
void *pages_map(size_t size, struct problem *problem);
/* The same, pinned for the device. */
void *pages_pin(size_t size, struct problem *problem);
/* Both take NULL. */
void pages_unmap(void *pages, size_t size);
void pages_unpin(void *pages, size_t size);

/* Contenders take turns in one process, so each is charged what the process gains in its turns. */
struct account {
    double held;
    double peak;
    double resident_at_start;
    bool peak_was_reset;
};

void account_begin(struct account *account);
void account_end(struct account *account);

/* In bytes, or NAN where /proc does not say. */
double memory_resident(void);
double memory_available(void);
