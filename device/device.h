/* The only way to HIP. Calls go through a table bound at first use to the process's runtime.
 *
 * Unless a comment says otherwise, a function here must be called between device_enter and
 * device_leave, acts on the device entered, and must not be called from a HIP callback. */

#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <hip/hip_runtime_api.h>

#include "device/copy.h"

#define DEVICE_MAX 64
#define DEVICE_CURRENT (-1)

/* ---- The runtime ---- */

/* What the calling thread had before the library used HIP on it. */
struct device_scope {
    int device; /* The device entered. */
    int users_device;
    hipError_t users_error;
    int users_capture_mode;
};

/* Binds the runtime, loading one if the process has none, and makes `device` current. In the
 * scope, allocations and queries are allowed even while a stream is capturing. Scopes nest. After
 * a failure there is nothing to leave. */
hipError_t device_enter(struct device_scope *scope, int device);
/* Restores the thread's device, last error and capture mode. */
void device_leave(const struct device_scope *scope);

/* Marks the calling thread as one that nobody joins, so that it may still be running at exit. */
void device_mark_detached(void);
/* At exit, before HIP's own handlers. Waits until the deadline for detached threads to leave their
 * scopes, and none returns from device_enter afterwards. Neither of these needs a scope. */
void device_stop_detached(uint64_t deadline);
/* At exit, and only the first time; they need no scope. One waits for all the work of the devices
 * whose bits are set. The other waits for ROCm's handler thread to catch up: each event and
 * callback leaves it a handler, which crashes if it runs once the runtime's destructors have. */
void device_finish(uint64_t devices, uint64_t deadline);
void device_drain_handlers(uint64_t deadline);
/* ROCm's destructors are about to run, and asking it about a pointer would crash from then on. So
 * other threads' questions fail. */
void device_end(void);

/* Around fork. They need no scope. */
void device_before_fork(void);
void device_after_fork(bool in_child);

/* Between these two, which need no scope, the thread's last error is not put right as scopes end,
 * but only by the second, and not at all with `keep_ours`. */
void device_hold_last_error(void);
void device_release_last_error(bool keep_ours);

/* The thread's last error in a runtime that the process has, or hipSuccess. Needs no scope. */
hipError_t device_peek_last_error(void);

/* Words for `error`, with the cause when no runtime could be bound. Needs no scope. */
const char *device_error_text(hipError_t error);

/* The bound runtime's, or "none". Calls no HIP, and needs no scope. */
const char *device_runtime_path(void);

struct device_runtime {
    const char *path;
    int version;
    int device_count;
};

/* Binds as device_enter does and fills in what it learns even on failure. Needs no scope. */
hipError_t device_describe_runtime(struct device_runtime *runtime);

/* Leaves `uuid` zeroed where it cannot be had. Never loads a runtime, and needs no scope. */
void device_uuid(int device, char uuid[16]);
/* Likewise for an address such as "0000:c1:00.0", as sysfs spells it. Returns false with "". */
bool device_pci_address(int device, char *text, size_t size);

/* These are cheap after the first call. */
bool device_has_wait_values(void);
/* Why operations cannot be captured, or NULL. */
const char *device_graph_obstacle(void);
/* Never loads a runtime, and needs no scope. */
bool device_has_peer_to_peer(void);
/* Whether the device has had a fault, after which its streams never move. Enters it itself. */
bool device_has_failed(int device);

/* ---- Memory ---- */

enum memory_kind {
    MEMORY_HOST,
    MEMORY_PINNED,
    MEMORY_DEVICE,
    MEMORY_MANAGED
};

struct memory_info {
    enum memory_kind kind;
    int device; /* For device and managed memory. */
    size_t
        room; /* From the pointer to the end of its allocation or mapping; SIZE_MAX if unknown. */
    size_t first_mapping; /* The room before device_extend_room added to it, or else 0. */
    char *address; /* The pointer; or the host's address, if it was a device's for host memory. */
};

/* Needs no scope and never loads a runtime: with none, or no device, all memory is the host's. */
hipError_t device_classify(const void *pointer, struct memory_info *info);
/* The same, but it asks the kernel first rather than start a runtime that the process has loaded.
 */
hipError_t device_classify_lazily(const void *pointer, struct memory_info *info);
/* Adds to `room` the hipMemMap mappings that adjoin, until it is `wanted`, and `more` after that.
 * Needs no scope. */
void device_extend_room(struct memory_info *info, size_t wanted, unsigned more);

/* Pins ordinary pages for every device. Unpinning may wait for the device. */
hipError_t device_pin(void *host, size_t size);
hipError_t device_unpin(void *host);
/* The address at which kernels see pinned memory. */
hipError_t device_address_of(void *host, uint64_t *address);

/* ---- Streams and events ---- */

/* Streams of the library's own. No kind is safe from all of the user's work on ROCm. */
enum private_stream {
    PRIVATE_HIGH,      /* Shares hardware queues with the user's streams of the highest priority. */
    PRIVATE_LOW,       /* Likewise with the lowest. */
    PRIVATE_OWN_QUEUE, /* Shares none, but waits for the null stream, and that for it. */
    PRIVATE_KINDS
};

hipError_t device_stream_create(hipStream_t *stream, enum private_stream kind);
/* On ROCm these two may wait for the callback thread, whichever stream keeps it busy. */
hipError_t device_stream_destroy(hipStream_t stream);
hipError_t device_stream_wait(hipStream_t stream);

/* ROCm takes hipStreamLegacy for a pointer in many calls, so it becomes NULL. Needs no scope. */
static inline hipStream_t device_stream_of(hipStream_t users)
{
    return users == (hipStream_t)1 ? NULL : users;
}

/* The null and the per-thread stream. Takes what device_stream_of gives. */
static inline bool device_stream_is_default(hipStream_t stream)
{
    return !stream || stream == hipStreamPerThread;
}

struct stream_info {
    int device;
    bool has_id; /* Whether `id` tells it from a later one with its handle. Never in a capture. */
    uint64_t id;
    bool capturing; /* If so, `capture_id` is unique to the capture and `graph` is its graph. */
    uint64_t capture_id;
    hipGraph_t graph;
    bool takes_no_work; /* The runtime can wait for it, but would crash on a gate or a launch. */
};

/* As device_enter, for the stream's device. It never invalidates a capture. */
hipError_t device_enter_stream(struct device_scope *scope, hipStream_t stream,
                               struct stream_info *info);

/* Waits for all the work of a stream that `info` once described, unless it has been destroyed or is
 * capturing, or the runtime would crash if it had been. Needs no scope. */
void device_stream_finish(hipStream_t stream, const struct stream_info *info);

/* For private streams only: ROCm follows an event to its stream, even to one that has gone. */
hipError_t device_event_create(hipEvent_t *event);
hipError_t device_event_destroy(hipEvent_t event);
hipError_t device_event_record(hipEvent_t event, hipStream_t stream);
/* hipSuccess or hipErrorNotReady, unless the device has failed. */
hipError_t device_event_query(hipEvent_t event);
hipError_t device_event_wait(hipEvent_t event);

/* The caller keeps this alive until the function has started, or for as long as a graph holds it.
 * It is what lets runtimes without hipLaunchHostFunc be served with no allocation. */
struct host_call {
    void (*function)(struct host_call *call);
};

hipError_t device_enqueue_call(hipStream_t stream, struct host_call *call);

/* Has `call` made once, when `graph` and everything instantiated from it are gone. After a failure
 * it is never made. */
hipError_t device_graph_on_release(hipGraph_t graph, struct host_call *call);

/* ---- Gates ---- */

/* A word that streams wait on and the host raises with a plain store. It starts at 0. */
struct gate {
    _Atomic uint32_t *word;
};

/* This and device_enqueue_gate give hipErrorNotSupported if the runtime will not have it. */
hipError_t device_gate_create(struct gate *gate);
/* May wait for the device. */
hipError_t device_gate_destroy(const struct gate *gate);
/* Parks the stream until the word is at least `ticket`, which is below 2^31. */
hipError_t device_enqueue_gate(hipStream_t stream, const struct gate *gate, uint32_t ticket);

/* ---- Copies ---- */

/* Between pinned host memory, by its host address, and device or managed memory. */
hipError_t device_enqueue_memcpy(hipStream_t stream, void *to, const void *from, size_t size,
                                 bool to_device);

/* Builds and loads the copy kernel for this device. The first call may take a second and wait for
 * the device; later ones are cheap. hipErrorNotSupported means that none can be had, and is
 * remembered; any other failure is tried again. */
hipError_t device_copy_prepare(void);

/* Whether a memcpy can be held up by one on any other stream. ROCm hands each to a copy engine at
 * once, and the engine waits for that stream's turn with all later copies behind it. */
bool device_memcpy_may_be_held_up(void);
/* Launches it on the copy_list at device address `list`. `most_bytes` sizes the grid. */
hipError_t device_enqueue_copies(hipStream_t stream, uint64_t list, uint32_t ticket,
                                 size_t most_bytes);
/* Whether that launch has ended. It calls no HIP, so any thread may ask. */
bool device_copies_are_made(const struct copy_list *list, uint32_t ticket, size_t most_bytes);

/* ---- For libsluice ---- */

hipError_t device_allocate(bool pinned_host, size_t size, void **memory);
hipError_t device_deallocate(bool pinned_host, void *memory);
/* As a user would make one that does not wait for the null stream. */
hipError_t device_stream_create_plain(hipStream_t *stream);
/* Makes `second` wait for the work that is now on `first`, which is of the device entered. */
hipError_t device_order_streams(hipStream_t first, hipStream_t second, int second_device);
/* Unlike a host function, this kind also runs after the device has failed. */
hipError_t device_enqueue_callback(hipStream_t stream, hipStreamCallback_t callback, void *context);
hipError_t device_enqueue_rows(hipStream_t stream, char *to, size_t to_stride, const char *from,
                               size_t from_stride, size_t width, size_t count);

/* ---- Peer to peer ---- */

/* One blocking hipAmdFileRead or hipAmdFileWrite; enters `device` itself. Returns the bytes moved
 * or a negative errno. -ENODEV stands for every answer that means "use staging". */
int64_t device_peer_to_peer(int device, bool write, int fd, void *memory, size_t size,
                            int64_t offset);
