/* The index of tar shards, grouped as WebDataset groups them, and of TFRecord files. */

#include "arrays/formats/entries.h"
#include "arrays/loader/dataset.h"
#include "arrays/support/list.h"
#include "arrays/support/path.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#define MOST_FIELDS 256
#define SAMPLED_PLACES 64
#define CLOSE_BYTES (UINT64_C(16) << 10)

struct place {
    uint64_t offset, size;
    uint32_t tag; /* A record's CRC, or a member's field. */
};

/* A sample of a tar file. */
struct group {
    size_t first_place;
    char *key;
};

struct container {
    uint64_t end; /* The number, in the data set, of the sample after its last. */
    struct sluice_source *source;
    struct place *places;
    struct group *groups;
    size_t place_count, group_count;
    int fd;                /* While its headers are read. */
    struct listing fields; /* Its own numbering, until it joins the data set. */
};

struct containers {
    size_t count;
    struct container all[];
};

static int add_place(struct container *container, const struct entry *entry, uint32_t tag)
{
    /* Headers that lie close together are cheaper to read with all that is between them. */
    if (container->place_count == SAMPLED_PLACES && entry->offset < SAMPLED_PLACES * CLOSE_BYTES)
        posix_fadvise(container->fd, 0, 0, POSIX_FADV_SEQUENTIAL);
    if (!LIST_GROW(container->places, container->place_count))
        return FAIL_MEMORY();
    container->places[container->place_count++] = (struct place){entry->offset, entry->size, tag};
    return 0;
}

static int add_record(void *container, const struct entry *entry)
{
    return add_place(container, entry, entry->crc32c);
}

/* Gives its number. Not by strcasecmp, since ranks must agree whatever their locale. */
static int find_field(struct listing *fields, const char *extension)
{
    char name[256];
    if (snprintf(name, sizeof name, "%s", extension) >= (int)sizeof name)
        return FAIL(EFBIG, "the extension '%.200s' is longer than 255 bytes", extension);
    for (char *letter = name; *letter; letter++)
        if (*letter >= 'A' && *letter <= 'Z')
            *letter += 'a' - 'A';
    size_t number = 0;
    while (number < fields->count && strcmp(fields->paths[number], name) != 0)
        number++;
    if (number == MOST_FIELDS)
        return FAIL(EFBIG,
                    "'%.200s' is one of more than %d extensions: a sample's key ends at the first "
                    "dot of its name",
                    name, MOST_FIELDS);
    const int status = number < fields->count ? 0 : listing_add(fields, NULL, name);
    return status ? status : (int)number;
}

/* WebDataset keeps names such as "__meta__/x.json" for itself. */
static bool is_reserved(const char *name)
{
    const size_t length = strcspn(name, "/");
    return length >= 4 && strncmp(name, "__", 2) == 0 && strncmp(name + length - 2, "__", 2) == 0;
}

static int add_member(void *context, const struct entry *entry)
{
    struct container *container = context;
    const char *name = entry->name, *base = path_base(name), *dot = strchr(base, '.');
    if (!dot || dot == base || is_reserved(name))
        return 0;
    const int field = find_field(&container->fields, dot + 1);
    if (field < 0)
        return field;
    const size_t length = (size_t)(dot - name);
    const struct group *last = container->groups;
    if (container->group_count)
        last += container->group_count - 1;
    if (container->group_count && strncmp(last->key, name, length) == 0 && !last->key[length]) {
        for (size_t i = last->first_place; i < container->place_count; i++)
            if (container->places[i].tag == (uint32_t)field)
                return FAIL(EBADMSG, "'%.200s' is in its sample twice, again at byte %" PRIu64,
                            name, entry->offset);
    } else {
        char *key =
            LIST_GROW(container->groups, container->group_count) ? strndup(name, length) : NULL;
        if (!key)
            return FAIL_MEMORY();
        container->groups[container->group_count++] = (struct group){container->place_count, key};
    }
    return add_place(container, entry, (uint32_t)field);
}

static int parse(void *context, uint64_t number, struct input *input)
{
    const sluice_dataset *dataset = context;
    struct container *container = &((struct containers *)dataset->index)->all[number];
    container->fd = input->fd;
    return dataset->info.kind == SLUICE_TAR ? tar_read(input, add_member, container)
                                            : tfrecord_read(input, add_record, container);
}

static int take(sluice_dataset *dataset, size_t number, const struct sluice_source *source)
{
    struct container *container = &((struct containers *)dataset->index)->all[number];
    const bool is_tar = dataset->info.kind == SLUICE_TAR;
    int fields[MOST_FIELDS];
    for (size_t i = 0; i < container->fields.count; i++)
        if ((fields[i] = find_field(&dataset->fields, container->fields.paths[i])) < 0)
            return error_in(source->path, fields[i]);
    for (size_t i = 0; is_tar && i < container->place_count; i++)
        container->places[i].tag = (uint32_t)fields[container->places[i].tag];
    container->source = source_retain(source);
    container->end = is_tar ? container->group_count : container->place_count;
    dataset_count(dataset, container->end);
    return 0;
}

static const struct container *find_container(const struct containers *containers, uint64_t *number)
{
    return dataset_find_shard(containers->all, containers->count, sizeof *containers->all, number);
}

static void find_member(const void *index, uint64_t number, size_t field, struct sample *sample)
{
    const struct container *container = find_container(index, &number);
    const struct group *group = &container->groups[number];
    const size_t end =
        number + 1 < container->group_count ? group[1].first_place : container->place_count;
    sample_of_bytes(sample, NULL, group->key, 0, 0);
    for (size_t i = group->first_place; i < end; i++)
        if (container->places[i].tag == field)
            sample_of_bytes(sample, container->source, group->key, container->places[i].offset,
                            container->places[i].size);
}

static void find_record(const void *index, uint64_t number, size_t field, struct sample *sample)
{
    (void)field;
    const struct container *container = find_container(index, &number);
    const struct place *place = &container->places[number];
    (void)snprintf(sample->name, sizeof sample->name, "record %" PRIu64 " at byte %" PRIu64, number,
                   place->offset - TFRECORD_HEADER_SIZE);
    sample_of_bytes(sample, container->source, sample->name, place->offset, place->size);
    sample->encoding = (struct sluice_encoding){place->offset, place->size, .kind = CHECKSUM_CRC32C,
                                                .checksum = place->tag};
    sample->array.encoding = &sample->encoding;
}

static void free_containers(void *index)
{
    struct containers *containers = index;
    for (struct container *container = containers->all; containers->count--; container++) {
        while (container->group_count)
            free(container->groups[--container->group_count].key);
        source_release(container->source);
        listing_free(&container->fields);
        free(container->places);
        free(container->groups);
    }
    free(containers);
}

int containers_index(sluice_dataset *dataset)
{
    const bool is_tar = dataset->info.kind == SLUICE_TAR;
    const size_t count = dataset->files.count;
    struct containers *containers = calloc(1, sizeof *containers + count * sizeof *containers->all);
    if (!containers)
        return FAIL_MEMORY();
    containers->count = count;
    dataset->index = containers;
    dataset->find = is_tar ? find_member : find_record;
    dataset->free_index = free_containers;
    int status = is_tar ? 0 : listing_add(&dataset->fields, NULL, "");
    if (!status)
        status = dataset_open_shards(dataset, parse, dataset, take);
    for (size_t i = 0; i < count; i++)
        containers->all[i].end = dataset->info.samples += containers->all[i].end;
    return status;
}
