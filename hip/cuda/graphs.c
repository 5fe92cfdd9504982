/* Stream capture, graphs and user objects. */

#include "hip/cuda/hipcuda.h"

_Static_assert((int)hipStreamCaptureModeGlobal == CU_STREAM_CAPTURE_MODE_GLOBAL &&
                   (int)hipStreamCaptureModeThreadLocal == CU_STREAM_CAPTURE_MODE_THREAD_LOCAL &&
                   (int)hipStreamCaptureModeRelaxed == CU_STREAM_CAPTURE_MODE_RELAXED,
               "modes pass through");
_Static_assert((int)hipStreamCaptureStatusNone == CU_STREAM_CAPTURE_STATUS_NONE &&
                   (int)hipStreamCaptureStatusActive == CU_STREAM_CAPTURE_STATUS_ACTIVE &&
                   (int)hipStreamCaptureStatusInvalidated == CU_STREAM_CAPTURE_STATUS_INVALIDATED,
               "states pass through");

hipError_t hipStreamBeginCapture(hipStream_t stream, hipStreamCaptureMode mode)
{
    return ON_STREAM(stream, cu.cuStreamBeginCapture((CUstream)stream, (CUstreamCaptureMode)mode));
}

hipError_t hipStreamEndCapture(hipStream_t stream, hipGraph_t *pGraph)
{
    return ON_STREAM(stream, cu.cuStreamEndCapture((CUstream)stream, (CUgraph *)pGraph));
}

hipError_t hipStreamIsCapturing(hipStream_t stream, hipStreamCaptureStatus *pCaptureStatus)
{
    return ON_STREAM(
        stream, cu.cuStreamIsCapturing((CUstream)stream, (CUstreamCaptureStatus *)pCaptureStatus));
}

hipError_t hipStreamGetCaptureInfo_v2(hipStream_t stream, hipStreamCaptureStatus *captureStatus_out,
                                      unsigned long long *id_out, hipGraph_t *graph_out,
                                      const hipGraphNode_t **dependencies_out,
                                      size_t *numDependencies_out)
{
    return ON_STREAM(stream, cu.cuStreamGetCaptureInfo(
                                 (CUstream)stream, (CUstreamCaptureStatus *)captureStatus_out,
                                 (uint64_t *)id_out, (CUgraph *)graph_out,
                                 (const CUgraphNode **)dependencies_out, numDependencies_out));
}

hipError_t hipStreamGetCaptureInfo(hipStream_t stream, hipStreamCaptureStatus *pCaptureStatus,
                                   unsigned long long *pId)
{
    return hipStreamGetCaptureInfo_v2(stream, pCaptureStatus, pId, NULL, NULL, NULL);
}

/* The mode belongs to the thread, so no context is started unless the driver insists. */
static CUresult exchange_mode(CUstreamCaptureMode *mode)
{
    CUresult result = cu.cuThreadExchangeStreamCaptureMode(mode);
    if (result != CUDA_ERROR_INVALID_CONTEXT)
        return result;
    bool borrowed = false;
    result = context_borrow_any(&borrowed);
    if (result == CUDA_SUCCESS)
        result = cu.cuThreadExchangeStreamCaptureMode(mode);
    return context_give_back(borrowed, result);
}

hipError_t hipThreadExchangeStreamCaptureMode(hipStreamCaptureMode *mode)
{
    return WITH_DRIVER(exchange_mode((CUstreamCaptureMode *)mode));
}

hipError_t hipGraphInstantiateWithFlags(hipGraphExec_t *pGraphExec, hipGraph_t graph,
                                        unsigned long long flags)
{
    return WITH_ANY_CONTEXT(
        cu.cuGraphInstantiateWithFlags((CUgraphExec *)pGraphExec, (CUgraph)graph, flags));
}

hipError_t hipGraphInstantiate(hipGraphExec_t *pGraphExec, hipGraph_t graph,
                               hipGraphNode_t *pErrorNode, char *pLogBuffer, size_t bufferSize)
{
    if (pErrorNode)
        *pErrorNode = NULL;
    if (pLogBuffer && bufferSize > 0)
        pLogBuffer[0] = '\0';
    return hipGraphInstantiateWithFlags(pGraphExec, graph, 0);
}

hipError_t hipGraphLaunch(hipGraphExec_t graphExec, hipStream_t stream)
{
    return ON_STREAM(stream, cu.cuGraphLaunch((CUgraphExec)graphExec, (CUstream)stream));
}

hipError_t hipGraphExecUpdate(hipGraphExec_t hGraphExec, hipGraph_t hGraph,
                              hipGraphNode_t *hErrorNode_out,
                              hipGraphExecUpdateResult *updateResult_out)
{
    if (!hErrorNode_out || !updateResult_out)
        return fail(hipErrorInvalidValue);
    CUgraphExecUpdateResultInfo info = {.result = CU_GRAPH_EXEC_UPDATE_ERROR};
    const hipError_t error =
        WITH_ANY_CONTEXT(cu.cuGraphExecUpdate((CUgraphExec)hGraphExec, (CUgraph)hGraph, &info));
    *hErrorNode_out = (hipGraphNode_t)info.errorNode;
    /* The reasons have the same numbers, but CUDA has more. */
    *updateResult_out = (int)info.result <= hipGraphExecUpdateErrorUnsupportedFunctionChange
                            ? (hipGraphExecUpdateResult)info.result
                            : hipGraphExecUpdateErrorNotSupported;
    return error;
}

hipError_t hipGraphGetNodes(hipGraph_t graph, hipGraphNode_t *nodes, size_t *numNodes)
{
    return WITH_ANY_CONTEXT(cu.cuGraphGetNodes((CUgraph)graph, (CUgraphNode *)nodes, numNodes));
}

hipError_t hipGraphDestroy(hipGraph_t graph)
{
    return WITH_ANY_CONTEXT(cu.cuGraphDestroy((CUgraph)graph));
}

hipError_t hipGraphExecDestroy(hipGraphExec_t graphExec)
{
    return WITH_ANY_CONTEXT(cu.cuGraphExecDestroy((CUgraphExec)graphExec));
}

hipError_t hipUserObjectCreate(hipUserObject_t *object_out, void *ptr, hipHostFn_t destroy,
                               unsigned int initialRefcount, unsigned int flags)
{
    if (!object_out || !destroy)
        return fail(hipErrorInvalidValue);
    return WITH_ANY_CONTEXT(
        cu.cuUserObjectCreate((CUuserObject *)object_out, ptr, destroy, initialRefcount, flags));
}

hipError_t hipUserObjectRetain(hipUserObject_t object, unsigned int count)
{
    return WITH_ANY_CONTEXT(cu.cuUserObjectRetain((CUuserObject)object, count));
}

hipError_t hipUserObjectRelease(hipUserObject_t object, unsigned int count)
{
    return WITH_ANY_CONTEXT(cu.cuUserObjectRelease((CUuserObject)object, count));
}

hipError_t hipGraphRetainUserObject(hipGraph_t graph, hipUserObject_t object, unsigned int count,
                                    unsigned int flags)
{
    return WITH_ANY_CONTEXT(
        cu.cuGraphRetainUserObject((CUgraph)graph, (CUuserObject)object, count, flags));
}

hipError_t hipGraphReleaseUserObject(hipGraph_t graph, hipUserObject_t object, unsigned int count)
{
    return WITH_ANY_CONTEXT(
        cu.cuGraphReleaseUserObject((CUgraph)graph, (CUuserObject)object, count));
}
