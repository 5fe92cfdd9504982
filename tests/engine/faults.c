/* Scenarios for the sweep of tests/faults. Each saves all four slots and loads two back, by some
 * route. The C library's heap is counted, and fails, as libhipfile's does. */

#include <dirent.h>
#include <pthread.h>
#include <sluice/checkpoint.h>
#include <sys/stat.h>

#include "tests/faults/world.h"

#define WRAP(result, name, ...)                                                                    \
    result __real_##name(__VA_ARGS__);                                                             \
    result __wrap_##name(__VA_ARGS__);                                                             \
    result __wrap_##name(__VA_ARGS__)

void *__wrap_mem_alloc_small(size_t size);
void __wrap_mem_free(void *memory);

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *live[4096];
static _Thread_local bool in_injector;

/* Goes through the injector's own allocator, to take a turn in its count. */
static bool fails(void)
{
    if (in_injector)
        return false;
    in_injector = true;
    void *turn = __wrap_mem_alloc_small(1);
    __wrap_mem_free(turn);
    in_injector = false;
    return !turn;
}

static void *replace(void *gone, void *added)
{
    pthread_mutex_lock(&lock);
    void **place = live;
    for (int pass = 0; pass < 2; pass++, place = live) {
        while (place < live + COUNT_OF(live) && *place != (pass ? NULL : gone))
            place++;
        if (place < live + COUNT_OF(live))
            *place = pass ? added : NULL;
    }
    pthread_mutex_unlock(&lock);
    return added;
}

WRAP(void *, malloc, size_t size)
{
    return fails() ? NULL : replace(NULL, __real_malloc(size));
}

WRAP(void *, calloc, size_t count, size_t size)
{
    return fails() ? NULL : replace(NULL, __real_calloc(count, size));
}

WRAP(char *, strdup, const char *text)
{
    return fails() ? NULL : replace(NULL, __real_strdup(text));
}

WRAP(void *, reallocarray, void *memory, size_t count, size_t size)
{
    if (fails())
        return NULL;
    replace(memory, NULL);
    return replace(NULL, __real_reallocarray(memory, count, size));
}

WRAP(void, free, void *memory)
{
    replace(memory, NULL);
    __real_free(memory);
}

static long count_workers(void)
{
    long count = 0;
    DIR *tasks = opendir("/proc/self/task");
    for (const struct dirent *task; (task = readdir(tasks));) {
        char path[300], name[16] = "";
        snprintf(path, sizeof path, "%s/comm", task->d_name);
        const int fd = openat(dirfd(tasks), path, O_RDONLY);
        count += read(fd, name, sizeof name - 1) > 0 && strcmp(name, "sluice-work\n") == 0;
        close(fd);
    }
    closedir(tasks);
    return count;
}

/* The workers and their pool last as long as the process. */
WRAP(struct holdings, count_holdings, void)
{
    struct holdings holdings = __real_count_holdings();
    const long workers = count_workers();
    holdings.threads -= workers;
    holdings.allocations -= workers > 0;
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < COUNT_OF(live); i++)
        holdings.allocations += live[i] != NULL;
    pthread_mutex_unlock(&lock);
    return holdings;
}

struct scene {
    struct world *world;
    char directory[PATH_MAX / 2], path[PATH_MAX];
    hipStream_t stream;
    sluice_array arrays[SLOTS];
    sluice_part parts[SLOTS];
};

static uint8_t file_image[256 * KIB];

static bool went_well(int status)
{
    if (status < 0 && !(injected() && *sluice_last_error() &&
                        (status == -ENOMEM || status == -EAGAIN || status == -EMFILE ||
                         status == -EIO || status == -ENODEV))) {
        dprintf(STDERR_FILENO, "No excuse for error %d: %s\n", status, sluice_last_error());
        _exit(1);
    }
    return status >= 0;
}

/* What is to be read is first saved from a copy of the world's file. */
static void set_scene(struct scene *scene, struct world *world, bool on_stream)
{
    static const char *const names[SLOTS] = {"a", "b", "c", "d"};
    const char *parent = getenv("SLUICE_TEST_DIR");
    *scene = (struct scene){.world = world, .stream = on_stream ? world->stream : SLUICE_NO_STREAM};
    snprintf(scene->directory, sizeof scene->directory, "%s/sluice-XXXXXX",
             parent ? parent : "/var/tmp");
    CHECK(mkdtemp(scene->directory) && pread(world->fd, file_image, world->size, 0) > 0);
    snprintf(scene->path, sizeof scene->path, "%s/a.safetensors", scene->directory);
    for (size_t i = 0; i < SLOTS; i++) {
        struct slot *slot = &world->slots[i];
        scene->arrays[i] = (sluice_array){
            .name = names[i], .dtype = SLUICE_UINT8, .ndim = 1, .shape = &slot->size};
        scene->parts[i] = (sluice_part){.array = &scene->arrays[i],
                                        .data = (uint8_t *)(slot->write ? slot->base : file_image) +
                                                slot->offset};
    }
}

/* From now on the slots that are read get their own memory, and the others the copy's. */
static void turn_to_loading(struct scene *scene)
{
    for (size_t i = 0; i < SLOTS; i++) {
        const struct slot *slot = &scene->world->slots[i];
        scene->parts[i].data = (uint8_t *)(slot->write ? file_image : slot->base) + slot->offset;
    }
}

static void end_scene(struct scene *scene, bool loaded)
{
    struct world *world = scene->world;
    if (loaded)
        CHECK(pwrite(world->fd, file_image, world->size, 0) > 0);
    for (size_t i = 0; i < SLOTS; i++)
        world->slots[i].result = loaded ? (ssize_t)world->slots[i].size : -ENOMEM;
    unlink(scene->path);
    CHECK(rmdir(scene->directory) == 0);
}

static bool save(struct scene *scene, unsigned flags)
{
    sluice_job *job;
    const sluice_save_options options = {.struct_size = sizeof options,
                                         .flags = flags | SLUICE_NO_SYNC};
    const bool saved =
        went_well(sluice_save(scene->path, scene->parts, SLOTS, &options, scene->stream, &job)) &&
        went_well(sluice_finish(job));
    CHECK(saved == (access(scene->path, F_OK) == 0));
    turn_to_loading(scene);
    return saved;
}

static void save_and_load(struct world *world, bool on_stream, unsigned flags)
{
    struct scene scene;
    sluice_set *set = NULL;
    set_scene(&scene, world, on_stream);
    bool good = save(&scene, flags) && went_well(sluice_open(scene.path, &set));
    for (size_t i = 0; good && i < SLOTS; i++)
        scene.parts[i].array = sluice_at(set, i);
    good = good && went_well(sluice_load(scene.parts, SLOTS, scene.stream, NULL));
    sluice_close(set);
    end_scene(&scene, good);
}

static void plain(struct world *world)
{
    save_and_load(world, false, SLUICE_DIRECT);
}

static void checked(struct world *world)
{
    save_and_load(world, false, SLUICE_CHECKSUMS);
}

static void plain_on_stream(struct world *world)
{
    save_and_load(world, true, 0);
}

static void checked_on_stream(struct world *world)
{
    save_and_load(world, true, SLUICE_CHECKSUMS);
}

static void loader(struct world *world)
{
    struct scene scene;
    sluice_loader *loader = NULL;
    const sluice_batch *batch = NULL;
    const sluice_loader_options options = {.struct_size = sizeof options, .memory = SLUICE_DEVICE};
    set_scene(&scene, world, false);
    const bool good =
        save(&scene, 0) &&
        went_well(sluice_loader_open_files(&(const char *){scene.path}, 1, &options, &loader)) &&
        went_well(sluice_loader_next(loader, SLUICE_FOREVER, &batch));
    for (size_t i = 0; good && i < SLOTS; i++)
        OWN_HIP(hipMemcpy(scene.parts[i].data, batch->fields[i].data, batch->fields[i].size,
                          hipMemcpyDefault));
    sluice_batch_release(batch, world->stream);
    sluice_loader_close(loader);
    end_scene(&scene, good);
}

const struct scenario scenarios[] = {
    {"plain", plain, NULL, NULL, true},
    {"checked", checked, NULL, NULL, true},
    {"plain-on-stream", plain_on_stream, NULL, NULL, true},
    {"checked-on-stream", checked_on_stream, NULL, NULL, true},
    {"loader", loader, NULL, NULL, true},
    {NULL, NULL, NULL, NULL, false},
};
