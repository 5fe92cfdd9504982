#include <dlfcn.h>
#include <semaphore.h>

#include <criterion/criterion.h>
#include <hip/hip_runtime_api.h>

static sem_t released, finished;

static void hold(void *unused)
{
    (void)unused;
    sem_wait(&released);
}

static void finish(void *unused)
{
    (void)unused;
    sem_post(&finished);
}

Test(unload, queued_work_finishes_after_dlclose)
{
    sem_init(&released, 0, 0);
    sem_init(&finished, 0, 0);
    void *library = dlopen(LIBRARY, RTLD_NOW);
    cr_assert_not_null(library);
    __typeof__(hipLaunchHostFunc) *launch = dlsym(library, "hipLaunchHostFunc");
    cr_assert_eq(launch(NULL, hold, NULL), hipSuccess);
    cr_assert_eq(launch(NULL, finish, NULL), hipSuccess);
    cr_assert_eq(dlclose(library), 0);
    sem_post(&released);
    cr_assert_eq(sem_wait(&finished), 0);
}
