/* One tensor in a file of torch.save: from its pickled description to an array. */

#pragma once

#include "arrays/formats/archive.h"
#include "arrays/formats/pickle.h"

#include <jansson.h>

/* For "%.*s". */
#define QUOTED(text) (int)((text).length < 100 ? (text).length : 100), (text).start

struct torch_file {
    struct archive *archive;
    struct text folder; /* Of every member, with its slash. */
    struct sluice_source *source;
    json_t *names;   /* Of the tensors so far. */
    uint64_t budget; /* What the walk may still spend. */
};

/* The member called `name` and then `key`. -ENOENT, with no sentence, if there is none. */
int torch_find_member(const struct torch_file *file, const char *name, struct text key,
                      struct member *member);

/* Of a dtype or of a type of storage. */
sluice_dtype torch_dtype(const struct pickled *global);

/* The arguments are (storage, offset, shape, strides, requires_grad, hooks, [dtype,] [flags]). */
int torch_add_tensor(struct torch_file *file, const char *name, const struct pickled *arguments,
                     bool with_dtype);
/* A storage that was saved as such is an array of one dimension. */
int torch_add_storage(struct torch_file *file, const char *name, const struct pickled *value);
