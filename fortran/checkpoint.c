/* The calls of <sluice/checkpoint.h>, with Fortran's arguments. */

#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "binding.h"

static _Thread_local char sentence[PATH_MAX + 1024];

const char *sluice_fortran_error(void)
{
    return sentence;
}

int sluice_fortran_fail(int status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(sentence, sizeof sentence, format, arguments);
    va_end(arguments);
    return status;
}

void sluice_fortran_set_error(const char *text)
{
    sluice_fortran_fail(0, "%s", text);
}

static int passed_on(int status)
{
    return status < 0 ? sluice_fortran_fail(status, "%s", sluice_last_error()) : status;
}

static int not_open(void)
{
    return sluice_fortran_fail(-EINVAL, "the checkpoint is not open");
}

static int no_memory(void)
{
    return sluice_fortran_fail(-ENOMEM, "there is no memory to describe a checkpoint");
}

/* A rank that refused its arguments alone would leave the others waiting in the library. So all
 * take the result and the sentence of the first that did. */
static int agree(const sluice_group *group, int status)
{
    if (group->size <= 1)
        return status;
    int first = status ? group->rank : group->size;
    if (group->minimum(group->context, &first) ||
        (first < group->size &&
         (group->broadcast(group->context, &status, sizeof status, first) ||
          group->broadcast(group->context, sentence, sizeof sentence, first))))
        return sluice_fortran_fail(-EIO, "the ranks cannot reach each other");
    const size_t length = status ? strlen(sentence) : 0;
    if (status)
        snprintf(sentence + length, sizeof sentence - length, " (on rank %d)", first);
    return status;
}

int sluice_fortran_open(const char *directory, const sluice_group *group,
                        const struct fortran_options *options, struct fortran_checkpoint **opened)
{
    const sluice_group ranks = group ? *group : (sluice_group){0};
    struct fortran_checkpoint *self = malloc(sizeof *self);
    int status = self ? 0 : no_memory();
    if (*opened)
        status = sluice_fortran_fail(-EINVAL, "the checkpoint is open already");
    else if (options->keep < 0)
        status = sluice_fortran_fail(-EINVAL, "keep is %d, and cannot be negative", options->keep);
    status = agree(&ranks, status);
    if (!status && self) {
        const sluice_checkpoint_options chosen = {.struct_size = sizeof chosen,
                                                  .group = group,
                                                  .keep = (unsigned)options->keep,
                                                  .flags = (unsigned)options->flags,
                                                  .stripe_size = (uint64_t)options->stripe_size};
        self->group = ranks;
        status = passed_on(sluice_checkpoint_open(directory, &chosen, &self->checkpoint));
    }
    if (status)
        free(self);
    else
        *opened = self;
    return status;
}

/* The arguments of one call, as the library takes them. */
struct arguments {
    struct described_part *room;
    sluice_part *parts;
    sluice_value *values;
};

static void free_arguments(struct arguments *arguments)
{
    free(arguments->room);
    free(arguments->parts);
    free(arguments->values);
}

static int take_parts(struct arguments *to, const struct fortran_part *parts, size_t count)
{
    to->room = calloc(count + 1, sizeof *to->room);
    to->parts = calloc(count + 1, sizeof *to->parts);
    int status = to->room && to->parts ? 0 : no_memory();
    for (size_t i = 0; !status && i < count; i++)
        status = sluice_fortran_describe(&parts[i], &to->room[i], &to->parts[i]);
    return status;
}

static int take_values(struct arguments *to, const struct fortran_value *values, size_t count)
{
    to->values = calloc(count + 1, sizeof *to->values);
    if (!to->values)
        return no_memory();
    for (size_t i = 0; i < count; i++) {
        const struct fortran_value *value = &values[i];
        if (!memchr(value->name, 0, FORTRAN_NAME) || !memchr(value->text, 0, FORTRAN_TEXT))
            return sluice_fortran_fail(-EINVAL,
                                       "value '%.40s': a name may have %d bytes, and a text %d",
                                       value->name, FORTRAN_NAME - 1, FORTRAN_TEXT - 1);
        to->values[i] = (sluice_value){.name = value->name,
                                       .kind = (sluice_value_kind)value->kind,
                                       .integer = value->integer,
                                       .real = value->real,
                                       .text = value->text};
    }
    return 0;
}

/* As an unsigned number, -1 would mean the newest. */
static int check_step(int64_t step)
{
    return step < 0 ? sluice_fortran_fail(-EINVAL, "a step must be an integer of 0 or more") : 0;
}

int sluice_fortran_begin(struct fortran_checkpoint *self, int64_t step,
                         const struct fortran_part *parts, size_t part_count,
                         const struct fortran_value *values, size_t value_count,
                         const hipStream_t *stream)
{
    if (!self)
        return not_open();
    struct arguments taken = {0};
    int status = check_step(step);
    if (!status)
        status = take_parts(&taken, parts, part_count);
    if (!status)
        status = take_values(&taken, values, value_count);
    status = agree(&self->group, status);
    if (!status)
        status = passed_on(sluice_checkpoint_begin(self->checkpoint, (uint64_t)step, taken.parts,
                                                   part_count, taken.values, value_count,
                                                   stream ? *stream : SLUICE_NO_STREAM));
    free_arguments(&taken);
    return status;
}

int sluice_fortran_wait(struct fortran_checkpoint *self, int timeout_ms)
{
    return self ? passed_on(sluice_checkpoint_wait(self->checkpoint, timeout_ms)) : not_open();
}

int sluice_fortran_restore(struct fortran_checkpoint *self, const int64_t *step, const char *path,
                           const struct fortran_part *parts, size_t part_count,
                           const hipStream_t *stream, const sluice_checkpoint_info **info)
{
    if (!self)
        return not_open();
    struct arguments taken = {0};
    int status = step ? check_step(*step) : 0;
    if (step && path)
        status = sluice_fortran_fail(-EINVAL, "restore takes a step or a path, not both");
    if (!status)
        status = take_parts(&taken, parts, part_count);
    status = agree(&self->group, status);
    hipStream_t on = stream ? *stream : SLUICE_NO_STREAM;
    if (!status && path)
        status = passed_on(sluice_checkpoint_restore_file(self->checkpoint, path, taken.parts,
                                                          part_count, on, info));
    else if (!status)
        status = passed_on(sluice_checkpoint_restore(self->checkpoint,
                                                     step ? (uint64_t)*step : SLUICE_NEWEST,
                                                     taken.parts, part_count, on, info));
    free_arguments(&taken);
    if (status == SLUICE_NO_CHECKPOINT && !info)
        return sluice_fortran_fail(-ENOENT, "there is no checkpoint to restore");
    return status;
}

int sluice_fortran_protect(struct fortran_checkpoint *self, int64_t step, bool protect)
{
    if (!self)
        return not_open();
    const int status = agree(&self->group, check_step(step));
    return status ? status
                  : passed_on(sluice_checkpoint_protect(self->checkpoint, (uint64_t)step, protect));
}

int sluice_fortran_close(struct fortran_checkpoint *self)
{
    const int status = self ? passed_on(sluice_checkpoint_close(self->checkpoint)) : 0;
    free(self);
    return status;
}

int sluice_fortran_list(const char *directory, sluice_checkpoint_step **steps, size_t *count)
{
    return passed_on(sluice_checkpoint_list(directory, steps, count));
}
