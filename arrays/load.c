#include "arrays/engine/engine.h"

int sluice_load(const sluice_part *parts, size_t count, hipStream_t stream, sluice_job **job)
{
    if (job)
        *job = NULL;
    struct plan plan = {0};
    int status = count && !parts ? FAIL(EINVAL, "the list of parts is NULL") : 0;
    for (size_t i = 0; i < count && !status; i++)
        status = plan_add_part(&plan, &parts[i]);
    if (!status)
        return engine_start(&plan, &(struct job_options){.stream = stream, .holds_stream = true},
                            job);
    plan_free(&plan);
    return status;
}
