/* What libsluice uses of libhipfile beyond the public API. The two are built and installed
 * together, so this may change at will, as long as CORE_VERSION does too.
 *
 * A function that returns int gives 0, a negated errno or a negated hipFileOpError_t, and leaves
 * its sentence in hipFileExtLastErrorMessage(). */

#pragma once

#include <hipfile_ext.h>

#define CORE_VERSION 1

#define CORE_HOST (-1)
#define CORE_CURRENT_DEVICE (-1)

/* A file whose bytes a function makes or takes, on a thread that may block. */
struct core_generated_file {
    /* Gives `size` or a negated errno. */
    ssize_t (*transfer)(void *context, char *bytes, size_t size, uint64_t offset);
    /* Once the handle is deregistered and `transfer` cannot be called again. */
    void (*release)(void *context);
    void *context;
    bool one_at_a_time;
};

/* A borrowed buffer of staging, aligned to a page. */
struct core_buffer {
    char *bytes;
    size_t size;
    void *owner;
};

struct core_copy {
    const struct core_buffer *buffer;
    char *staged; /* Inside it. */
    char *device_memory;
    size_t size;
};

struct core_stream {
    hipStream_t handle;
    int device; /* Whose null stream a handle of NULL is, or CORE_CURRENT_DEVICE. */
};

/* What a thread had before `enter`. */
struct core_scope {
    int saved[8];
};

struct core_rows {
    void *to;
    const void *from;
    size_t to_stride, from_stride, width, count;
};

struct core {
    /* ---- Between these two the driver is open: a last Close takes effect only afterwards. ---- */
    int (*begin_work)(void);
    void (*end_work)(void);

    /* These give handles for the public API, to deregister. Host memory that is used with one never
     * starts a GPU runtime. The first takes over `fd`, whatever the result. */
    int (*adopt)(int fd, hipFileHandle_t *handle);
    int (*generate)(const struct core_generated_file *file, hipFileHandle_t *handle);
    /* I/O on this thread, for memory of the library's: a read may change all `size` bytes, and
     * stops short of `enough` only at the end of the file. Gives the count. */
    ssize_t (*transfer)(hipFileHandle_t handle, bool write, void *bytes, size_t size, size_t enough,
                        uint64_t offset);

    /* Calls `ready` once, when the batch has `events` or none is pending. It must not block, nor
     * use the batch. */
    void (*watch_batch)(hipFileBatchHandle_t batch, unsigned events, void (*ready)(void *context),
                        void *context);

    /* Never waits. The buffer may be smaller than wanted. */
    int (*borrow)(size_t wanted, struct core_buffer *buffer);
    void (*give_back)(const struct core_buffer *buffer);
    /* Makes the copies on a private stream, and waits for them. */
    int (*copy)(int device, bool to_device, const struct core_copy *copies, size_t count);

    /* ---- HIP. These need no driver, and leave the thread's device, last error and any capture as
     * they were. ---- */

    /* Checks `size` bytes, and gives their device or CORE_HOST. Host memory starts no runtime. */
    int (*locate)(const void *memory, size_t size, int *device);
    /* Between these two the device is current. After a failure there is nothing to leave. */
    int (*enter)(struct core_scope *scope, int device);
    void (*leave)(const struct core_scope *scope);
    int (*current_device)(int *device);
    int (*allocate)(int device, bool pinned_host, size_t size, void **memory);
    void (*deallocate)(int device, bool pinned_host, void *memory);

    /* These refuse a stream that is being captured, with -ENOTSUP. */
    int (*create_stream)(int device, hipStream_t *stream);
    int (*order_streams)(struct core_stream first, struct core_stream second);
    /* `passed` also runs if the stream fails. */
    int (*call_after)(struct core_stream stream, hipStreamCallback_t passed, void *context);
    int (*copy_rows)(struct core_stream stream, const struct core_rows *rows);
    int (*synchronize)(struct core_stream stream);
    /* hipFileExtBatchAsync. */
    int (*enqueue)(struct core_stream stream, unsigned count, const hipFileIOParams_t *params,
                   hipFileIOEvents_t *events, unsigned flags);
};

/* NULL for any version but the library's own. */
HIPFILE_API const struct core *libhipfile_core(unsigned version);
