/* The file is cut into slots, and each rank is the reader of an equal run of them. In round k the
 * ranks ask each reader for what they want of its kth slot. It reads and checks the chunks that
 * start there and are wanted, and sends the bytes out while its next slot is being read. */

#include "arrays/checkpoint/resplit.h"

#include "arrays/checkpoint/records.h"
#include "arrays/engine/engine.h"
#include "arrays/engine/gpu.h"
#include "arrays/support/list.h"
#include "base/alloc.h"
#include "base/user_memory.h"

#include <sys/mman.h>

#define SLOT_SIZE ((uint64_t)4 << 20)
/* About what a rank sends, or is sent, at a time. */
#define PARCEL_SIZE ((uint64_t)6 << 20)
/* A group with no exchange sends every byte to every rank. Past this, reading costs less. */
#define MOST_RANKS_WITHOUT_EXCHANGE 64

/* The bytes of an overlap that lie in a slot, and the rank at the other end. */
struct claim {
    int rank;
    const struct overlap *overlap;
    struct file_range bytes;
};

struct claims {
    struct claim *items; /* In the order of the ranks. */
    size_t count;
    uint64_t size;
};

/* It lasts from round to round, since fresh pages cost more than the copy into them. */
struct room {
    char *bytes;
    size_t size;
};

struct round {
    struct claims made, received;
    void *requests;         /* Which the next points into. */
    struct overlaps wanted; /* By all ranks of this one's slot, as `received` has them. */
    struct room window;
    /* The engine packs the claims into the window, while their bytes are in the core's cache. If
     * they are too many for that, the window has the slot as it is in the file. */
    bool is_packed;
    sluice_job *job;
};

struct resplit {
    struct ranks *ranks;
    struct stored_file *file;
    const struct overlaps *overlaps;
    bool *on_device; /* For each of them. */
    bool all_on_host;
    uint64_t round_count;
    struct room out;
};

static void free_room(const struct room *room)
{
    if (room->bytes)
        munmap(room->bytes, room->size);
}

static int make_room(struct room *room, size_t size)
{
    if (size <= room->size)
        return 0;
    free_room(room);
    size = align_up(size, HUGE_PAGE);
    room->bytes = mem_map(size);
    room->size = room->bytes ? size : 0;
    return room->bytes ? 0 : FAIL_MEMORY();
}

static struct file_range slot_range(uint64_t slot)
{
    return (struct file_range){slot * SLOT_SIZE, (slot + 1) * SLOT_SIZE};
}

static int add_claim(const struct resplit *resplit, struct claims *claims, int rank,
                     const struct overlap *overlap, uint64_t slot)
{
    const struct file_range bytes =
        overlap_bytes_in(overlap, resplit->file->chunk_size, slot_range(slot));
    if (bytes.from == bytes.to)
        return 0;
    if (!LIST_GROW(claims->items, claims->count))
        return FAIL_MEMORY();
    claims->items[claims->count++] = (struct claim){rank, overlap, bytes};
    claims->size += bytes.to - bytes.from;
    return 0;
}

static int by_rank(const void *left, const void *right)
{
    const struct claim *a = left, *b = right;
    return a->rank != b->rank ? a->rank - b->rank
                              : compare_numbers((uintptr_t)a->overlap, (uintptr_t)b->overlap);
}

static int make_claims(const struct resplit *resplit, uint64_t number, struct claims *claims)
{
    const uint64_t rounds = resplit->round_count;
    int status = 0;
    for (size_t i = 0; !status && i < resplit->overlaps->count; i++) {
        const struct overlap *overlap = &resplit->overlaps->items[i];
        const uint64_t first = overlap->offset / SLOT_SIZE;
        const uint64_t last = (overlap->offset + overlap->size - 1) / SLOT_SIZE;
        for (uint64_t slot = first + (number + rounds - first % rounds) % rounds;
             !status && slot <= last; slot += rounds)
            status = add_claim(resplit, claims, (int)(slot / rounds), overlap, slot);
    }
    if (claims->count)
        qsort(claims->items, claims->count, sizeof *claims->items, by_rank);
    return status;
}

static void put_request(struct record_writer *writer, const struct overlap *overlap)
{
    const struct mapping *mapping = &overlap->mapping;
    const uint64_t words[] = {overlap->offset, overlap->size, overlap->checksums, mapping->offset,
                              mapping->run,    mapping->size, mapping->axis_count};
    record_put_text(writer, overlap->name);
    record_put_words(writer, words, sizeof words / WORD);
    for (unsigned i = 0; i < mapping->axis_count; i++) {
        record_put(writer, mapping->axes[i].count);
        record_put(writer, mapping->axes[i].file_stride);
    }
}

static void get_request(struct record_reader *reader, struct overlaps *list)
{
    const char *name = record_get_text(reader);
    const uint64_t *words = record_get_words(reader, 7);
    if (!words)
        return;
    struct mapping_axis axes[SLUICE_MAX_DIMS];
    const unsigned axis_count = (unsigned)lesser(words[6], SLUICE_MAX_DIMS);
    const struct overlap overlap = {
        name, words[0], words[1], words[2], {words[3], NULL, words[4], words[5], axis_count, axes}};
    for (unsigned i = 0; i < axis_count; i++) {
        axes[i].count = record_get(reader);
        axes[i].memory_stride = axes[i].file_stride = record_get(reader);
    }
    if (!reader->status)
        reader->status = overlaps_append(list, &overlap);
}

static int get_requests(const struct resplit *resplit, uint64_t slot, struct round *round)
{
    const struct ranks *ranks = resplit->ranks;
    struct claims *claims = &round->received;
    for (int rank = 0; rank < ranks->group.size; rank++) {
        const uint64_t *words =
            (uint64_t *)round->requests + (size_t)ranks->in_offsets[rank] / WORD;
        struct record_reader reader = {words, words + (size_t)ranks->in_sizes[rank] / WORD, 0};
        while (!reader.status && reader.at < reader.end) {
            get_request(&reader, &round->wanted);
            if (!reader.status)
                reader.status = add_claim(resplit, claims, rank,
                                          &round->wanted.items[round->wanted.count - 1], slot);
        }
        if (reader.status)
            return reader.status;
    }
    /* The list has moved as it grew. */
    for (size_t i = 0; i < claims->count; i++)
        claims->items[i].overlap = &round->wanted.items[i];
    return 0;
}

/* What a rank reads for its own host memory goes straight there, and is never sent. */
static bool stays_here(const struct resplit *resplit, const struct round *round,
                       const struct claim *claim)
{
    return round->is_packed && resplit->all_on_host && claim->rank == resplit->ranks->group.rank;
}

/* Says where the bytes of each claim on this rank will lie. */
static void place_claims(const struct resplit *resplit, struct round *round, uint64_t window_offset)
{
    const struct claim *own = round->made.items;
    uintptr_t next = (uintptr_t)round->window.bytes;
    for (size_t i = 0; i < round->received.count; i++) {
        const struct claim *claim = &round->received.items[i];
        struct mapping *mapping = &round->wanted.items[i].mapping;
        struct mapping_axis *axes = (struct mapping_axis *)mapping->axes;
        if (!round->is_packed) {
            mapping->memory = (char *)(next + mapping->offset - window_offset);
        } else if (stays_here(resplit, round, claim)) {
            while (own->rank != claim->rank)
                own++;
            const struct mapping *users = &own++->overlap->mapping;
            mapping->memory = users->memory;
            for (unsigned axis = 0; axis < mapping->axis_count; axis++)
                axes[axis] = users->axes[axis];
        } else {
            mapping->memory = (char *)(next - claim->bytes.from);
            next += claim->bytes.to - claim->bytes.from;
            for (uint64_t axis = 0, size = mapping->run; axis < mapping->axis_count; axis++) {
                axes[axis].memory_stride = size;
                size *= axes[axis].count;
            }
        }
    }
}

/* Collective: sends the requests of a round, and starts to read what this rank is asked for. */
static int start_round(const struct resplit *resplit, int status, uint64_t number,
                       struct round *round)
{
    struct ranks *ranks = resplit->ranks;
    struct record_writer writer = {0};
    if (!status)
        status = make_claims(resplit, number, &round->made);
    for (size_t i = 0; !status && i < round->made.count; i++) {
        const size_t before = writer.count;
        put_request(&writer, round->made.items[i].overlap);
        ranks_address(ranks, round->made.items[i].rank, (writer.count - before) * WORD);
        status = writer.status;
    }
    status = ranks_exchange(ranks, status, writer.words, &round->requests);
    free(writer.words);

    const uint64_t slot = (uint64_t)ranks->group.rank * resplit->round_count + number;
    if (status || (status = get_requests(resplit, slot, round)) || !round->wanted.count)
        return status;
    round->is_packed = round->received.size <= PARCEL_SIZE;
    if ((status =
             make_room(&round->window, round->is_packed ? round->received.size
                                                        : SLOT_SIZE + resplit->file->chunk_size)))
        return status;
    place_claims(resplit, round, slot_range(slot).from);
    struct plan plan = {.on_host = true};
    status = overlaps_plan(&round->wanted, resplit->file, slot_range(slot),
                           round->is_packed ? NULL : round->window.bytes, &plan);
    if (!status)
        return engine_start(&plan, &(struct job_options){.stream = SLUICE_NO_STREAM}, &round->job);
    plan_free(&plan);
    return status;
}

/* Each parcel takes an equal share of every claim, which both ends can work out. */
static struct file_range share_of(const struct claim *claim, uint64_t parcel, uint64_t parcels)
{
    const uint64_t size = claim->bytes.to - claim->bytes.from;
    return (struct file_range){claim->bytes.from + size * parcel / parcels,
                               claim->bytes.from + size * (parcel + 1) / parcels};
}

/* Addresses the parcel, and copies it to `out` unless that is NULL. */
static void pack(const struct resplit *resplit, const struct round *round, uint64_t parcel,
                 uint64_t parcels, char *out)
{
    for (size_t i = 0, size = 0; i < round->received.count; i++) {
        const struct claim *claim = &round->received.items[i];
        if (stays_here(resplit, round, claim))
            continue;
        const struct file_range share = share_of(claim, parcel, parcels);
        if (out)
            mapping_pack(&claim->overlap->mapping, share.from, share.to, out + size);
        ranks_address(resplit->ranks, claim->rank, share.to - share.from);
        size += share.to - share.from;
    }
}

/* To the engine, a parcel is a file that is in memory already. */
static int plan_unpack(struct plan *plan, const struct sluice_source *parcel, uint64_t offset,
                       const struct overlap *overlap, struct file_range share)
{
    int status = 0;
    while (!status && share.from < share.to) {
        const struct mapping_rows rows = mapping_rows_at(&overlap->mapping, share.from, share.to);
        const uint64_t size = rows.width * rows.count;
        const struct mapping_axis axis = {rows.count, rows.width, rows.memory_stride};
        const struct mapping mapping = {
            offset, overlap->mapping.memory + rows.memory_offset, rows.width, size, rows.count > 1,
            &axis};
        status = plan_add(plan, &(struct extent){parcel, overlap->name,
                                                 .encoding = {.offset = offset, .size = size}});
        if (!status)
            status = plan_map(plan, &mapping);
        share.from += size;
        offset += size;
    }
    return status;
}

/* Takes over `in`. */
static int unpack(const struct resplit *resplit, const struct round *round, uint64_t parcel,
                  uint64_t parcels, char *in)
{
    struct sluice_source *source = source_create(NULL, resplit->file->source->path, 0);
    if (!source) {
        free(in);
        return FAIL_MEMORY();
    }
    source->contents = in;
    struct plan plan = {0};
    int status = 0;
    for (size_t i = 0; !status && i < round->made.count; i++) {
        const struct claim *claim = &round->made.items[i];
        if (stays_here(resplit, round, claim))
            continue;
        const struct file_range share = share_of(claim, parcel, parcels);
        if (resplit->on_device[claim->overlap - resplit->overlaps->items])
            status = plan_unpack(&plan, source, source->size, claim->overlap, share);
        else
            mapping_unpack(&claim->overlap->mapping, share.from, share.to, in + source->size);
        source->size += share.to - share.from;
    }
    if (!status && plan.count)
        status = engine_run(&plan, NULL);
    plan_free(&plan);
    source_release(source);
    return status;
}

/* Waits for the round's read, and keeps only its window. Gives the first failure. */
static int clear_round(struct round *round, int status)
{
    struct failure failure = {0};
    failure_keep(&failure, status);
    failure_keep(&failure, sluice_finish(round->job));
    free(round->made.items);
    free(round->received.items);
    free(round->requests);
    overlaps_free(&round->wanted);
    *round = (struct round){.window = round->window};
    return failure_raise(&failure);
}

/* Collective: sends out what a round has read. All ranks get the same result. */
static int deliver_round(struct resplit *resplit, int status, struct round *round)
{
    struct ranks *ranks = resplit->ranks;
    if (!status && round->job)
        status = sluice_wait(round->job, SLUICE_FOREVER);
    const uint64_t most = greater(round->made.size, round->received.size);
    int negated = -(int)lesser((most + PARCEL_SIZE - 1) / PARCEL_SIZE, INT32_MAX);
    const int broken = ranks_least(ranks, &negated);
    if (broken)
        return broken;

    const uint64_t parcels = (uint64_t)-negated;
    const bool is_ready = round->is_packed && parcels == 1;
    if (!status && parcels && !is_ready)
        status =
            make_room(&resplit->out, round->received.size / parcels + round->received.count + 1);
    for (uint64_t parcel = 0; parcel < parcels; parcel++) {
        if (!status)
            pack(resplit, round, parcel, parcels, is_ready ? NULL : resplit->out.bytes);
        void *in;
        if ((status = ranks_exchange(ranks, status,
                                     is_ready ? round->window.bytes : resplit->out.bytes, &in)))
            return status;
        status = unpack(resplit, round, parcel, parcels, in);
    }
    return ranks_agree(ranks, status);
}

static int locate(struct resplit *resplit)
{
    const struct overlaps *overlaps = resplit->overlaps;
    int status = (resplit->on_device = LIST_NEW(bool, overlaps->count)) ? 0 : FAIL_MEMORY();
    resplit->all_on_host = true;
    const size_t on_host =
        overlaps->count ? user_memory_count_readable(&overlaps->items->mapping.memory,
                                                     sizeof *overlaps->items, overlaps->count)
                        : 0;
    for (size_t i = on_host; !status && i < overlaps->count; i++) {
        int device = -1;
        status = gpu_locate(overlaps->items[i].mapping.memory, &device);
        resplit->on_device[i] = device >= 0;
        resplit->all_on_host &= device < 0;
        if (status)
            error_prefix("array '%s'", overlaps->items[i].name);
    }
    return status;
}

static int read_together(struct resplit *resplit)
{
    const uint64_t slots = align_up(resplit->file->source->size, SLOT_SIZE) / SLOT_SIZE;
    const uint64_t size = (uint64_t)resplit->ranks->group.size;
    resplit->round_count = align_up(slots, size) / size;
    struct round rounds[2] = {0};
    int status = ranks_agree(resplit->ranks, locate(resplit));
    for (uint64_t next = 0; !status && next <= resplit->round_count; next++) {
        if (next < resplit->round_count)
            status = start_round(resplit, 0, next, &rounds[next % 2]);
        struct round *last = &rounds[(next + 1) % 2];
        status = clear_round(last, deliver_round(resplit, status, last));
    }
    for (int i = 0; i < 2; i++) {
        status = clear_round(&rounds[i], status);
        free_room(&rounds[i].window);
    }
    free(resplit->on_device);
    free_room(&resplit->out);
    return status;
}

int resplit_read(struct ranks *ranks, struct stored_file *file, const struct overlaps *overlaps)
{
    const sluice_group *group = &ranks->group;
    int64_t excess = 0;
    if (group->size > 1 && file->chunk_size <= SLOT_SIZE &&
        (group->exchange || group->size <= MOST_RANKS_WITHOUT_EXCHANGE)) {
        /* Up to half as much again is cheaper to read than to send. */
        excess = 2 * (int64_t)overlaps_cost(overlaps, file->chunk_size);
        for (size_t i = 0; i < overlaps->count; i++)
            excess -= 3 * (int64_t)overlaps->items[i].mapping.size;
        const int broken = ranks_sum(ranks, &excess);
        if (broken)
            return broken;
    }
    if (excess > 0)
        return read_together(&(struct resplit){ranks, file, .overlaps = overlaps});

    struct plan plan = {0};
    int status = overlaps_plan(overlaps, file, WHOLE_FILE, NULL, &plan);
    if (!status && plan.count)
        status = engine_run(&plan, NULL);
    plan_free(&plan);
    return ranks_agree(ranks, status);
}
