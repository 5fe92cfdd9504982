/* A program for observing.py to watch. Each argument is a step, and it never closes the driver
 * unless a step says so. */

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <hipfile_ext.h>

#define SIZE 5000
#define MUST(condition) must(condition, #condition)

static void must(bool holds, const char *text)
{
    if (holds)
        return;
    fprintf(stderr, "workload: not so: %s (%s)\n", text, hipFileExtLastErrorMessage());
    _exit(EXIT_FAILURE);
}

static ssize_t failing_read(void *handle, char *buffer, size_t size, hoff_t offset,
                            hipFileRDMAInfo_t *rdma)
{
    (void)handle, (void)buffer, (void)size, (void)offset, (void)rdma;
    errno = EIO;
    return -1;
}

/* Writes in the call, then reads through a batch and on two streams. */
static void do_io(bool reads_fail)
{
    static const hipFileFSOps_t failing = {.read = failing_read};
    FILE *const data = tmpfile();
    MUST(data);
    hipFileDescr_t description = {reads_fail ? hipFileHandleTypeUserspaceFS
                                             : hipFileHandleTypeOpaqueFD,
                                  {.fd = fileno(data)},
                                  &failing};
    hipFileHandle_t file = NULL;
    void *device = NULL;
    MUST(!hipFileHandleRegister(&file, &description).err && !hipMalloc(&device, SIZE));
    MUST(hipFileWrite(file, device, SIZE, 0, 0) == SIZE);
    const ssize_t expected = reads_fail ? -EIO : SIZE;

    hipFileBatchHandle_t batch = NULL;
    hipFileIOParams_t request = {
        hipFileBatch, {{device, 0, 0, SIZE}}, file, hipFileBatchRead, NULL};
    hipFileIOEvents_t event;
    unsigned count = 1;
    MUST(!hipFileBatchIOSetUp(&batch, 1).err && !hipFileBatchIOSubmit(batch, 1, &request, 0).err);
    MUST(!hipFileBatchIOGetStatus(batch, 1, &count, &event, NULL).err);
    MUST((ssize_t)event.ret == expected);

    static hipStream_t streams[2];
    for (size_t i = 0; i < 2; i++) {
        size_t size = SIZE;
        hoff_t zero = 0;
        ssize_t result = 0;
        MUST(!hipStreamCreate(&streams[i]));
        MUST(!hipFileReadAsync(file, device, &size, &zero, &zero, &result, streams[i]).err);
        MUST(!hipStreamSynchronize(streams[i]) && result == expected);
        printf("stream %p\n", (void *)streams[i]);
    }
}

static void *call_many_times(void *argument)
{
    MUST(!pthread_setname_np(pthread_self(), "a\"b\\c\n\xff"));
    for (int i = 0; i < 5000; i++)
        MUST(!hipFileStatsStart().err);
    return argument;
}

static void call_on_threads(void)
{
    pthread_t threads[2];
    for (size_t i = 0; i < 2; i++)
        MUST(!pthread_create(&threads[i], NULL, call_many_times, NULL));
    for (size_t i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
}

/* The child leaves as forked workers do, without the exit handlers. */
static void work_in_child(void)
{
    const pid_t child = fork();
    if (!child) {
        MUST(!chdir("/") && !hipFileDriverOpen().err && !hipFileDriverClose().err);
        _exit(EXIT_SUCCESS);
    }
    int status = -1;
    MUST(waitpid(child, &status, 0) == child && status == 0);
}

static void limit_file_size(void)
{
    MUST(signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
    MUST(!setrlimit(RLIMIT_FSIZE, &(struct rlimit){400000, 400000}));
}

static void run_step(const char *step)
{
    if (strcmp(step, "io") == 0 || strcmp(step, "failing-io") == 0)
        do_io(step[0] == 'f');
    else if (strcmp(step, "many") == 0)
        call_on_threads();
    else if (strcmp(step, "fork") == 0)
        work_in_child();
    else if (strcmp(step, "small-files") == 0)
        limit_file_size();
    else if (strcmp(step, "open") == 0)
        MUST(!hipFileDriverOpen().err);
    else if (strcmp(step, "close") == 0)
        MUST(!hipFileDriverClose().err);
    else if (strcmp(step, "mistake") == 0)
        MUST(hipFileSetParameterString(hipFileParamLoggingLevel, "two\nlines").err);
    else if (strcmp(step, "log-to-file") == 0)
        MUST(!hipFileSetParameterString(hipFileParamLoggingLevel, "INFO").err &&
             !hipFileSetParameterString(hipFileParamEnvLogfilePath, "chosen.log").err);
    else
        _exit(strcmp(step, "vanish") == 0 ? EXIT_SUCCESS : EXIT_FAILURE);
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        run_step(argv[i]);
    return EXIT_SUCCESS;
}
