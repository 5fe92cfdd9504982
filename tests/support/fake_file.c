#include "tests/support/support.h"

#include <pthread.h>

struct fake_file {
    hipFileHandle_t handle;
    unsigned char *bytes;
    size_t size;

    /* The lock guards the rest. */
    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool stalled;
    unsigned allowed;
    size_t bad_offset;
    int error;
    size_t most;
    struct fake_calls calls;
};

static void unlock_and_tell(struct fake_file *file)
{
    pthread_cond_broadcast(&file->changed);
    pthread_mutex_unlock(&file->lock);
}

/* Called with the lock held. */
static void await_turn(struct fake_file *file, size_t size)
{
    if (++file->calls.running > file->calls.most_running)
        file->calls.most_running = file->calls.running;
    file->calls.largest = max_size(file->calls.largest, size);
    pthread_cond_broadcast(&file->changed);
    while (file->stalled && file->allowed == 0)
        pthread_cond_wait(&file->changed, &file->lock);
    if (file->stalled)
        file->allowed--;
    file->calls.running--;
}

/* Exactly one of `to` and `from` is given. */
static ssize_t serve(struct fake_file *file, char *to, const char *from, size_t size, size_t offset)
{
    pthread_mutex_lock(&file->lock);
    ++*(to ? &file->calls.reads : &file->calls.writes);
    await_turn(file, size);
    size = offset < file->size ? min_size(min_size(size, file->most), file->size - offset) : 0;
    int error = from && offset >= file->size ? ENOSPC : 0;
    if (file->error && file->bad_offset >= offset && file->bad_offset < offset + size)
        error = file->error;
    if (!error && size > 0) {
        if (to)
            memcpy(to, file->bytes + offset, size);
        else if (from)
            memcpy(file->bytes + offset, from, size);
        file->calls.bytes += size;
    }
    unlock_and_tell(file);
    errno = error;
    return error ? -1 : (ssize_t)size;
}

static ssize_t fake_read(void *file, char *to, size_t size, hoff_t offset, hipFileRDMAInfo_t *rdma)
{
    (void)rdma;
    return serve(file, to, NULL, size, (size_t)offset);
}

static ssize_t fake_write(void *file, const char *from, size_t size, hoff_t offset,
                          hipFileRDMAInfo_t *rdma)
{
    (void)rdma;
    return serve(file, NULL, from, size, (size_t)offset);
}

struct fake_file *fake_file_create(size_t size)
{
    static const hipFileFSOps_t operations = {.read = fake_read, .write = fake_write};
    static _Atomic unsigned seed = 1U << 29; /* Apart from those of files and buffers. */
    struct fake_file *file = malloc(sizeof *file + size);
    cr_assert_not_null(file);
    *file = (struct fake_file){.bytes = (void *)(file + 1), .size = size, .most = SIZE_MAX};
    pthread_mutex_init(&file->lock, NULL);
    pthread_cond_init(&file->changed, NULL);
    fill_pattern(file->bytes, size, seed++);
    hipFileDescr_t description = {
        .type = hipFileHandleTypeUserspaceFS, .handle.hFile = file, .fs_ops = &operations};
    ASSERT_OK(hipFileHandleRegister(&file->handle, &description));
    return file;
}

void fake_file_destroy(struct fake_file *file)
{
    hipFileHandleDeregister(file->handle);
    ASSERT_EQ(fake_file_calls(file).running, 0);
    pthread_cond_destroy(&file->changed);
    pthread_mutex_destroy(&file->lock);
    free(file);
}

hipFileHandle_t fake_file_handle(const struct fake_file *file)
{
    return file->handle;
}

unsigned char *fake_file_bytes(struct fake_file *file)
{
    return file->bytes;
}

void fake_file_stall(struct fake_file *file)
{
    pthread_mutex_lock(&file->lock);
    file->stalled = true;
    file->allowed = 0;
    unlock_and_tell(file);
}

void fake_file_allow(struct fake_file *file, unsigned count)
{
    pthread_mutex_lock(&file->lock);
    file->allowed += count;
    unlock_and_tell(file);
}

void fake_file_resume(struct fake_file *file)
{
    pthread_mutex_lock(&file->lock);
    file->stalled = false;
    unlock_and_tell(file);
}

void fake_file_fail_at(struct fake_file *file, size_t offset, int error)
{
    pthread_mutex_lock(&file->lock);
    file->bad_offset = offset;
    file->error = error;
    unlock_and_tell(file);
}

void fake_file_go_short(struct fake_file *file, size_t most)
{
    pthread_mutex_lock(&file->lock);
    file->most = most;
    unlock_and_tell(file);
}

struct fake_calls fake_file_calls(struct fake_file *file)
{
    pthread_mutex_lock(&file->lock);
    const struct fake_calls calls = file->calls;
    pthread_mutex_unlock(&file->lock);
    return calls;
}

void fake_file_await_running(struct fake_file *file, unsigned count)
{
    pthread_mutex_lock(&file->lock);
    while (file->calls.running < count)
        pthread_cond_wait(&file->changed, &file->lock);
    pthread_mutex_unlock(&file->lock);
}

void fake_file_await_moved(struct fake_file *file, size_t bytes)
{
    pthread_mutex_lock(&file->lock);
    while (file->calls.bytes < bytes || file->calls.running > 0)
        pthread_cond_wait(&file->changed, &file->lock);
    pthread_mutex_unlock(&file->lock);
}
