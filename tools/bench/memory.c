#include "tools/bench/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tools/common/hip.h"

#define HUGE_PAGE (2 * MIB)

void *pages_map(size_t size, struct problem *problem)
{
    const size_t length = round_up(size, HUGE_PAGE);
    char *area =
        mmap(NULL, length + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (area == MAP_FAILED) {
        problem_set(problem, "cannot map %zu MiB: %s", length / MIB, strerror(errno));
        return NULL;
    }
    const size_t lead = round_up((uintptr_t)area, HUGE_PAGE) - (uintptr_t)area;
    char *pages = area + lead;
    if (lead > 0)
        munmap(area, lead);
    munmap(pages + length, HUGE_PAGE - lead);
    madvise(pages, length, MADV_HUGEPAGE);
    for (size_t at = 0; at < size; at += 4 * KIB)
        pages[at] = 0;
    return pages;
}

void pages_unmap(void *pages, size_t size)
{
    if (pages)
        munmap(pages, round_up(size, HUGE_PAGE));
}

/* Ordinary pages, since O_DIRECT may refuse those of hipHostMalloc. */
void *pages_pin(size_t size, struct problem *problem)
{
    void *pages = pages_map(size, problem);
    if (!pages || HIP(problem, HostRegister, pages, size, hipHostRegisterDefault))
        return pages;
    pages_unmap(pages, size);
    return NULL;
}

void pages_unpin(void *pages, size_t size)
{
    if (pages)
        (void)hip.HostUnregister(pages);
    pages_unmap(pages, size);
}

static double read_kib_field(const char *path, const char *name)
{
    char text[8 * KIB];
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return NAN;
    const ssize_t length = read(fd, text, sizeof text - 1);
    close(fd);
    text[length > 0 ? length : 0] = '\0';
    const char *field = strstr(text, name);
    return field ? strtod(field + strlen(name), NULL) * KIB : NAN;
}

double memory_resident(void)
{
    return read_kib_field("/proc/self/status", "VmRSS:");
}

double memory_available(void)
{
    return read_kib_field("/proc/meminfo", "MemAvailable:");
}

void account_begin(struct account *account)
{
    const int fd = open("/proc/self/clear_refs", O_WRONLY | O_CLOEXEC);
    account->peak_was_reset = fd >= 0 && write(fd, "5", 1) == 1;
    if (fd >= 0)
        close(fd);
    account->resident_at_start = memory_resident();
}

void account_end(struct account *account)
{
    const double resident = memory_resident();
    const double highest =
        account->peak_was_reset ? read_kib_field("/proc/self/status", "VmHWM:") : resident;
    const double peak = account->held + highest - account->resident_at_start;
    if (isnan(peak) || peak > account->peak)
        account->peak = peak;
    account->held += resident - account->resident_at_start;
}
