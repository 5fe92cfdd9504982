#include "base/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <unistd.h>

/* Linux's default ceiling. Past it a descriptor works, but a child inherits it until exec. */
#define TRACKED (1 << 20)

static _Atomic uint64_t ours[TRACKED / 64];

static pthread_mutex_t plugs_lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned opening;
static unsigned plug_count;
static int plugs[STDERR_FILENO + 1];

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

/* Moving a descriptor up afterwards would take a close, which drops the file's fcntl locks. */
void descriptor_begin_opening(void)
{
    pthread_mutex_lock(&plugs_lock);
    for (int fd = 0; !opening && fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            plugs[plug_count++] = descriptor_adopt(open("/", O_PATH | O_CLOEXEC));
    opening++;
    pthread_mutex_unlock(&plugs_lock);
}

void descriptor_end_opening(void)
{
    const int saved = errno;
    pthread_mutex_lock(&plugs_lock);
    opening--;
    while (!opening && plug_count)
        descriptor_close(plugs[--plug_count]);
    pthread_mutex_unlock(&plugs_lock);
    errno = saved;
}

static void close_in_child(void)
{
    pthread_mutex_init(&plugs_lock, NULL);
    opening = plug_count = 0;
    for (int word = 0; word < TRACKED / 64; word++)
        while (ours[word])
            descriptor_close(word * 64 + __builtin_ctzll(ours[word]));
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, close_in_child);
}
