/* Calls from the runtime back to the host: in stream order, and when a graph goes. */

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "device/scope.h"

/* hipUserObjectNoDestructorSync and hipGraphUserObjectMove, which the headers of ROCm 5.2 lack. */
#define NO_DESTRUCTOR_SYNC 1U
#define MOVE_REFERENCE 1U

static atomic_bool no_host_functions;
static _Atomic enum answer graphs;

static void make_call(void *argument)
{
    struct host_call *call = argument;
    call->function(call);
}

static void make_call_with_status(hipStream_t stream, hipError_t status, void *call)
{
    (void)stream;
    (void)status;
    make_call(call);
}

hipError_t device_enqueue_call(hipStream_t stream, struct host_call *call)
{
    exit_note_device();
    if (hip.hipLaunchHostFunc && !atomic_load_explicit(&no_host_functions, memory_order_relaxed)) {
        const hipError_t error = checked(hip.hipLaunchHostFunc(stream, make_call, call));
        if (error != hipErrorNotSupported)
            return error;
        atomic_store(&no_host_functions, true);
    }
    return checked(hip.hipStreamAddCallback(stream, make_call_with_status, call, 0));
}

static enum answer probe_graphs(void)
{
    if (!hip.hipStreamGetCaptureInfo_v2 || !hip.hipLaunchHostFunc || !hip.hipUserObjectCreate ||
        !hip.hipUserObjectRelease || !hip.hipGraphRetainUserObject)
        return NO;
    /* Before 6.2 an instantiated graph does not keep the user objects of its source, so our
     * resources would go while it can still be launched. */
    if (table_is_rocm())
        return runtime_version() >= HIP_RELEASE(6, 2) ? YES : NO;

    /* A bad argument shows whether a call is offered, and enqueues nothing. */
    if (checked(hip.hipLaunchHostFunc(hipStreamPerThread, NULL, NULL)) == hipErrorNotSupported ||
        checked(hip.hipUserObjectCreate(NULL, NULL, NULL, 0, 0)) == hipErrorNotSupported)
        return NO;
    return YES;
}

/* As ROCm reads its own switches, all of which are on by default. */
static bool is_switched_off(const char *variable)
{
    const char *value = getenv(variable);
    return value && strcmp(value, "true") != 0 && !strtol(value, NULL, 10);
}

const char *device_graph_obstacle(void)
{
    if (atomic_load(&graphs) == UNKNOWN)
        atomic_store(&graphs, probe_graphs());
    if (atomic_load(&graphs) != YES || atomic_load(&no_host_functions))
        return "the HIP runtime lacks user objects, which free it with the graph";
    if (table_is_rocm() && is_switched_off("AMD_DIRECT_DISPATCH") &&
        !is_switched_off("DEBUG_CLR_GRAPH_PACKET_CAPTURE"))
        return "with AMD_DIRECT_DISPATCH=0, ROCm runs a graph's kernels ahead of its host nodes "
               "unless DEBUG_CLR_GRAPH_PACKET_CAPTURE=0 is set too";
    return NULL;
}

/* A user object cannot be dropped without its destructor running, so the destructor goes through
 * this, which a failure empties. */
struct release {
    struct host_call *call;
};

static void on_release(void *argument)
{
    struct release *release = argument;
    struct host_call *call = release->call;
    mem_free(release);
    if (call)
        call->function(call);
}

hipError_t device_graph_on_release(hipGraph_t graph, struct host_call *call)
{
    struct release *release = mem_alloc_small(sizeof *release);
    if (!release)
        return hipErrorOutOfMemory;
    release->call = call;

    void *object = NULL;
    hipError_t error =
        checked(hip.hipUserObjectCreate(&object, release, on_release, 1, NO_DESTRUCTOR_SYNC));
    if (error != hipSuccess) {
        mem_free(release);
        return error;
    }
    error = checked(hip.hipGraphRetainUserObject(graph, object, 1, MOVE_REFERENCE));
    if (error != hipSuccess) {
        release->call = NULL;
        (void)checked(hip.hipUserObjectRelease(object, 1));
    }
    return error;
}
