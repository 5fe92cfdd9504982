/* mpi-checkpoint: checkpoint and restart under MPI. The I/O is in checkpoint.c. */

#include "checkpoint/checkpoint.h"
#include "checkpoint/options.h"
#include "checkpoint/step.h"
#include "common/io.h"
#include "common/program.h"

#include <inttypes.h>
#include <mpi.h>
#include <signal.h>
#include <stdlib.h>

struct job {
    struct options options;
    bool leader;
    struct store store;
    struct arrays arrays;
    hipStream_t stream;
    hipEvent_t snapshot_taken;
};

static struct manifest new_manifest(const struct options *options)
{
    const struct manifest manifest = {.count = options->arrays,
                                      .entries = allocate(options->arrays, sizeof(struct entry))};
    uint64_t random = 0;
    for (size_t i = 0; i < manifest.count; i++) {
        snprintf(manifest.entries[i].name, NAME_SIZE, "block-%zu", i);
        manifest.entries[i].size = next_random(&random) % options->mean_size * 2 + 1;
    }
    manifest_lay_out(&manifest);
    return manifest;
}

static void announce(const struct job *job, const char *verb, double started)
{
    if (!job->leader)
        return;
    const struct manifest *manifest = &job->arrays.manifest;
    const size_t ranks = ranks_of_job().count;
    printf("%s step %" PRIu64 ", digest %016" PRIx64 ": %zu arrays, %.1f MiB, %zu rank%s, %.3f s\n",
           verb, manifest->step, manifest_digest(manifest), manifest->count,
           in_mib(manifest_file_size(manifest)), ranks, plural(ranks), seconds_now() - started);
    fflush(stdout);
}

static bool find_newest(struct job *job, uint64_t *step, struct problem *problem)
{
    return store_open(&job->store, problem) && store_newest(&job->store, step, problem) &&
           (*step > 0 || job->options.steps > 0 || REFUSE(problem, "no checkpoint to restore"));
}

static bool start(struct job *job)
{
    struct problem problem;
    uint64_t step = 0;
    if (!ranks_agree(!job->leader || find_newest(job, &step, &problem), job->store.directory,
                     &problem))
        return false;
    MPI_Bcast(&step, 1, MPI_UINT64_T, 0, MPI_COMM_WORLD);
    if (step == 0) {
        job->arrays = arrays_create(new_manifest(&job->options));
        return true;
    }

    const double started = seconds_now();
    const bool restored = checkpoint_restore(&job->store, step, &job->arrays);
    if (restored)
        announce(job, "Restored", started);
    else if (job->leader)
        complain("to restart from an older checkpoint, move that of step %" PRIu64 " away", step);
    return restored;
}

/* Queues the steps from `step` to the next checkpoint, and returns the last of them. */
static uint64_t queue_steps(const struct job *job, uint64_t step)
{
    const struct arrays *arrays = &job->arrays;
    while (step < job->options.steps) {
        step++;
        for (const struct array *array = arrays->mine; array < arrays->mine + arrays->count;
             array++)
            CHECK_HIP(advance_array(arrays->live + array->offset,
                                    arrays->manifest.entries[array->index].size, array->index, step,
                                    job->stream));
        if (step % job->options.every == 0)
            break;
    }
    return step;
}

static bool simulate(struct job *job)
{
    struct arrays *arrays = &job->arrays;
    uint64_t queued = queue_steps(job, arrays->manifest.step);
    while (arrays->manifest.step < queued) {
        /* The device pauses only for this copy. The next steps run while it is written out. */
        CHECK_HIP(hipMemcpyAsync(arrays->snapshot, arrays->live, arrays->bytes,
                                 hipMemcpyDeviceToDevice, job->stream));
        CHECK_HIP(hipEventRecord(job->snapshot_taken, job->stream));
        arrays->manifest.step = queued;
        queued = queue_steps(job, queued);
        CHECK_HIP(hipEventSynchronize(job->snapshot_taken));

        const double started = seconds_now();
        if (!checkpoint_save(&job->store, arrays)) {
            if (job->leader)
                complain("step %" PRIu64 " was not saved; earlier checkpoints are untouched",
                         arrays->manifest.step);
            return false;
        }
        announce(job, "Published", started);
        if (job->leader)
            store_prune(&job->store, job->options.keep);
    }
    return true;
}

static bool run(struct job *job)
{
    if (!start(job))
        return false;
    CHECK_HIP(hipStreamCreateWithFlags(&job->stream, hipStreamNonBlocking));
    CHECK_HIP(hipEventCreateWithFlags(&job->snapshot_taken, hipEventDisableTiming));
    const bool good = simulate(job);
    CHECK_HIP(hipStreamSynchronize(job->stream));
    CHECK_HIP(hipEventDestroy(job->snapshot_taken));
    CHECK_HIP(hipStreamDestroy(job->stream));
    arrays_destroy(&job->arrays);
    return good;
}

int main(int argc, char **argv)
{
    struct job job = {.options = options_parse(argc, argv)};
    job.store = (struct store){.directory = job.options.directory, .fd = -1};

    /* HIP and the library have threads of their own, which never call MPI. */
    int threading;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &threading);
    /* A limit on file size then fails the checkpoint with a message, as a full disk does. */
    signal(SIGXFSZ, SIG_IGN);
    job.leader = ranks_of_job().rank == 0;
    ranks_choose_device();
    const hipFileExtInfo_t info = open_driver();
    if (job.leader)
        print_runtime(stdout, &info);

    const bool good = run(&job);
    store_close(&job.store);
    CHECK_HIPFILE(hipFileDriverClose());
    MPI_Finalize();
    return good ? EXIT_SUCCESS : EXIT_FAILURE;
}
