#include "arrays/engine/saves.h"

#include "arrays/support/list.h"
#include "arrays/support/path.h"

#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/queue.h>
#include <sys/stat.h>
#include <unistd.h>

#define MOST_LINKS 40

/* A name in a directory, whether or not a file has it. */
struct place {
    struct stat directory;
    const char *name;
};

struct save_turn {
    struct place place;
    char *path; /* With no link in its directory. */

    /* Under the lock. */
    TAILQ_ENTRY(save_turn) link;
    uint64_t number;
    bool publishing, superseded;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static TAILQ_HEAD(, save_turn) turns = TAILQ_HEAD_INITIALIZER(turns); /* By number. */
static uint64_t last_number;
static atomic_size_t unfinished;

static void forget_turns(void)
{
    pthread_mutex_init(&lock, NULL);
    pthread_cond_init(&changed, NULL);
    TAILQ_INIT(&turns);
    unfinished = 0;
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, forget_turns);
}

/* Their memory may have died with `main`, so they cannot be finished. */
__attribute__((destructor)) static void report_unfinished(void)
{
    const struct save_turn *turn;
    pthread_mutex_lock(&lock);
    TAILQ_FOREACH (turn, &turns, link)
        if (!turn->superseded)
            dprintf(STDERR_FILENO,
                    "sluice: %s: the process is exiting, and its save has not ended\n", turn->path);
    pthread_mutex_unlock(&lock);
}

static bool is_same(const struct place *a, const struct place *b)
{
    return a->directory.st_dev == b->directory.st_dev &&
           a->directory.st_ino == b->directory.st_ino && strcmp(a->name, b->name) == 0;
}

int save_turn_take(const char *directory, const char *name, struct save_turn **taken)
{
    struct save_turn *turn = LIST_NEW(struct save_turn, 1);
    char *real = turn ? realpath(directory, NULL) : NULL;
    if (!real || stat(real, &turn->place.directory) || !(turn->path = path_join(real, name))) {
        const int status = FAIL_SYSTEM("cannot create it");
        free(real);
        free(turn);
        return status;
    }
    free(real);
    turn->place.name = path_base(turn->path);
    pthread_mutex_lock(&lock);
    turn->number = ++last_number;
    TAILQ_INSERT_TAIL(&turns, turn, link);
    unfinished++;
    pthread_mutex_unlock(&lock);
    *taken = turn;
    return 0;
}

static bool another_is_publishing(const struct save_turn *turn)
{
    const struct save_turn *other;
    TAILQ_FOREACH (other, &turns, link)
        if (other->publishing && is_same(&other->place, &turn->place))
            return true;
    return false;
}

bool save_turn_begin_publishing(struct save_turn *turn)
{
    pthread_mutex_lock(&lock);
    while (another_is_publishing(turn))
        pthread_cond_wait(&changed, &lock);
    const bool wanted = turn->publishing = !turn->superseded;
    pthread_mutex_unlock(&lock);
    return wanted;
}

void save_turn_end_publishing(struct save_turn *turn, bool published)
{
    pthread_mutex_lock(&lock);
    turn->publishing = false;
    for (struct save_turn *earlier = TAILQ_FIRST(&turns); published && earlier != turn;
         earlier = TAILQ_NEXT(earlier, link))
        earlier->superseded |= is_same(&earlier->place, &turn->place);
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
}

void save_turn_end(struct save_turn *turn)
{
    if (!turn)
        return;
    pthread_mutex_lock(&lock);
    TAILQ_REMOVE(&turns, turn, link);
    unfinished--;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
    free(turn->path);
    free(turn);
}

/* Either is NULL. */
static void await_matching(const struct place *place, const char *directory)
{
    const size_t length = directory ? strlen(directory) : 0;
    pthread_mutex_lock(&lock);
    const uint64_t last = last_number;
    for (const struct save_turn *turn = TAILQ_FIRST(&turns); turn && turn->number <= last;) {
        const bool matches = place ? is_same(&turn->place, place)
                                   : strncmp(turn->path, directory, length) == 0 &&
                                         (length == 1 || turn->path[length] == '/');
        if (matches && !turn->superseded) {
            pthread_cond_wait(&changed, &lock);
            turn = TAILQ_FIRST(&turns);
        } else {
            turn = TAILQ_NEXT(turn, link);
        }
    }
    pthread_mutex_unlock(&lock);
}

static void await_below(const char *directory)
{
    char *real = directory ? realpath(directory, NULL) : NULL;
    if (real)
        await_matching(NULL, real);
    free(real);
}

static void await_through_links(const char *path, unsigned links_left)
{
    struct place place = {.name = path_base(path)};
    char *directory = path_directory(path), *target = malloc(PATH_MAX);
    if (directory && stat(directory, &place.directory) == 0)
        await_matching(&place, NULL);
    if (path_ends_in(path, ".json"))
        await_below(directory);
    const ssize_t length =
        directory && target && links_left ? readlink(path, target, PATH_MAX - 1) : 0;
    if (length > 0) {
        target[length] = '\0';
        char *next = path_join(directory, target);
        if (next)
            await_through_links(next, links_left - 1);
        free(next);
    }
    free(target);
    free(directory);
}

void saves_await(const char *path)
{
    struct stat status;
    if (!unfinished)
        return;
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        await_below(path);
    else
        await_through_links(path, MOST_LINKS);
}
