#include "tools/bench/arena.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool enter(struct arena *arena, const struct contender *contender, struct session *session,
                  struct problem *problem)
{
    struct entrant *entrant = &arena->entrants[arena->entrant_count];
    entrant->score = &arena->result->scores[arena->entrant_count];
    *entrant->score = (struct score){.available = true};
    TEXT_SET(entrant->score->name, "%s", contender->name);
    arena->result->score_count = ++arena->entrant_count;

    struct job *job = &entrant->job, *load = &entrant->load;
    if (!job_init(job, contender->method, &contender->work, &arena->bench->scratch))
        return FAIL(problem, "%s", job->problem.text);
    size_t size = job->work.count * job->stride;
    if (contender->load) {
        if (!job_init(load, contender->load, &load_work, &arena->bench->scratch))
            return FAIL(problem, "%s", load->problem.text);
        load->moves_threads = true;
        load->origin = size;
        size += load->work.count * load->stride;
    }
    arena->capacity = max_size(arena->capacity, size);
    job->library = load->library = &session->library;
    entrant->account = job->method->uses_library ? &session->account : &entrant->own_account;
    return true;
}

/* Enters each of the library's contenders again, for the earlier library. */
static bool enter_twins(struct arena *arena, struct problem *problem)
{
    const struct row *row = arena->result->row;
    for (size_t i = 0; i < MOST_CONTENDERS && row->contenders[i].name; i++) {
        struct contender twin = row->contenders[i];
        if (!twin.method->uses_library)
            continue;
        char name[sizeof arena->result->scores->name];
        twin.name =
            strcmp(twin.name, "library") == 0 ? "before" : TEXT_SET(name, "%s-before", twin.name);
        arena->entrants[i].twin = &arena->entrants[arena->entrant_count];
        if (!enter(arena, &twin, &arena->before, problem))
            return false;
    }
    return true;
}

static bool give_buffer(struct arena *arena, struct job *job, struct problem *problem)
{
    char **buffer = &arena->buffers[job->on_host];
    if (!*buffer) {
        const bool takes_host_memory = job->on_host || !arena->bench->runtime.gpu;
        if (takes_host_memory && memory_available() < (double)arena->capacity * 1.25)
            return FAIL(problem, "memory is short for a buffer of %zu MiB; try a smaller --size",
                        arena->capacity / MIB);
        if (job->on_host)
            *buffer = pages_map(arena->capacity, problem);
        else if (!HIP(problem, Malloc, (void **)buffer, arena->capacity) ||
                 !HIP(problem, Memset, *buffer, 1, arena->capacity) ||
                 !HIP(problem, StreamSynchronize, NULL))
            return false;
    }
    job->base = *buffer;
    job->capacity = arena->capacity;
    return *buffer != NULL;
}

static bool open_session(struct session *session, const char *path, const char *prefix,
                         struct problem *problem)
{
    account_begin(&session->account);
    session->open =
        library_load(&session->library, path, prefix, problem) &&
        library_succeeded(&session->library, session->library.DriverOpen(), "DriverOpen", problem);
    account_end(&session->account);
    return session->open;
}

bool arena_open(struct arena *arena, bool with_peer, struct problem *problem)
{
    const struct row *row = arena->result->row;
    arena->capacity = BLOCK;
    for (size_t i = 0; i < MOST_CONTENDERS && row->contenders[i].name; i++) {
        if (!enter(arena, &row->contenders[i], &arena->subject, problem))
            return false;
    }
    const bool with_before =
        arena->bench->before && row->kind != ROW_IDLE && row->kind != ROW_QUEUE_MEMORY;
    if (with_before && !enter_twins(arena, problem))
        return false;
    const struct contender peer = {arena->bench->peer_name, row->peer,
                                   .work = row->contenders[0].work};
    if (with_peer && !enter(arena, &peer, &arena->peer, problem))
        return false;

    for (unsigned i = 0; i < arena->entrant_count; i++) {
        struct entrant *entrant = &arena->entrants[i];
        if (!give_buffer(arena, &entrant->job, problem) ||
            (entrant->load.method && !give_buffer(arena, &entrant->load, problem)))
            return false;
    }
    if (!open_session(&arena->subject, arena->bench->library, "hipFile", problem) ||
        (with_before && !open_session(&arena->before, arena->bench->before, "hipFile", problem)))
        return false;
    if (with_peer) {
        struct score *score = arena->entrants[arena->entrant_count - 1].score;
        score->available = open_session(&arena->peer, arena->bench->peer, arena->bench->peer_prefix,
                                        &score->remark);
    }
    return true;
}

void arena_close(struct arena *arena)
{
    for (unsigned i = 0; i < arena->entrant_count; i++) {
        entrant_close(&arena->entrants[i]);
        job_destroy(&arena->entrants[i].job);
        job_destroy(&arena->entrants[i].load);
    }
    if (arena->peer.open)
        (void)arena->peer.library.DriverClose();
    if (arena->before.open)
        (void)arena->before.library.DriverClose();
    if (arena->subject.open)
        (void)arena->subject.library.DriverClose();
    (void)hip.Free(arena->buffers[false]);
    pages_unmap(arena->buffers[true], arena->capacity);
}

double arena_staging_held(const struct arena *arena)
{
    hipFileExtInfo_t info = {0};
    struct problem ignored;
    if (!CALL(&arena->subject.library, &ignored, ExtGetInfo, &info, sizeof info))
        return NAN;
    return (double)info.staging_held;
}
