#include "tools/bench/streams.h"

#include "tools/common/hip.h"

bool streams_create(struct streams *streams, unsigned count, struct problem *problem)
{
    if (count > MOST_STREAMS)
        return FAIL(problem, "a job has at most %d streams", MOST_STREAMS);
    for (; streams->count < count; streams->count++) {
        if (!HIP(problem, StreamCreateWithFlags, &streams->all[streams->count],
                 hipStreamNonBlocking))
            return false;
    }
    return true;
}

bool streams_wait(const struct streams *streams, struct problem *problem)
{
    bool ok = true;
    for (unsigned i = 0; i < streams->count; i++)
        ok = HIP(problem, StreamSynchronize, streams->all[i]) && ok;
    return ok;
}

void streams_destroy(struct streams *streams)
{
    while (streams->count > 0) {
        hipStream_t stream = streams->all[--streams->count];
        (void)hip.StreamSynchronize(stream);
        (void)hip.StreamDestroy(stream);
    }
}
