#include "base/descriptor.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <unistd.h>

/* Linux's default ceiling. Past it a descriptor works, but a child inherits it until exec. */
#define TRACKED (1 << 20)

static _Atomic uint64_t ours[TRACKED / 64];

int descriptor_adopt(int fd)
{
    if (fd >= 0 && fd < TRACKED)
        atomic_fetch_or(&ours[fd / 64], UINT64_C(1) << (fd % 64));
    return fd;
}

void descriptor_forget(int fd)
{
    if (fd >= 0 && fd < TRACKED)
        atomic_fetch_and(&ours[fd / 64], ~(UINT64_C(1) << (fd % 64)));
}

void descriptor_close(int fd)
{
    descriptor_forget(fd);
    if (fd >= 0)
        close(fd);
}

static void close_in_child(void)
{
    for (int word = 0; word < TRACKED / 64; word++)
        while (ours[word])
            descriptor_close(word * 64 + __builtin_ctzll(ours[word]));
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, close_in_child);
}
