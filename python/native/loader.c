/* Data sets, loaders, and fields whose memory goes back when their last array is dropped. */

#include "dlpack.h"

#define MOST_HEAP_BLOCK (31 << 20)

static const char *const kinds[] = {[SLUICE_BY_NAMES] = "",        [SLUICE_ARRAY_FILES] = "arrays",
                                    [SLUICE_BYTE_FILES] = "bytes", [SLUICE_ROWS] = "rows",
                                    [SLUICE_TAR] = "tar",          [SLUICE_TFRECORD] = "tfrecord",
                                    [SLUICE_TOKENS] = "tokens"};

static void close_dataset(PyObject *capsule)
{
    sluice_dataset_close(PyCapsule_GetPointer(capsule, "dataset"));
}

static PyObject *wrap_dataset(int result, sluice_dataset *dataset)
{
    if (result < 0)
        return raise_sluice_error(result);
    PyObject *capsule = PyCapsule_New(dataset, "dataset", close_dataset);
    if (!capsule)
        sluice_dataset_close(dataset);
    return capsule;
}

static int to_dataset(PyObject *capsule, void *dataset)
{
    return (*(void **)dataset = PyCapsule_GetPointer(capsule, "dataset")) != NULL;
}

static PyObject *open_dataset(PyObject *module UNUSED, PyObject *args)
{
    PyObject *pool, *paths, *patterns;
    const char *kind, **texts, **names = NULL;
    int no_labels;
    sluice_dataset_options options = {.struct_size = sizeof options};
    if (!PyArg_ParseTuple(args, "O!O!sO(IpiK)", &PyList_Type, &pool, &PyList_Type, &paths, &kind,
                          &patterns, &options.flags, &no_labels, &options.dtype,
                          &options.sequence_length) ||
        !(texts = borrow_paths(pool, paths)))
        return NULL;
    if (patterns != Py_None) {
        const char **given = borrow_paths(pool, patterns);
        const size_t count = (size_t)PyList_Size(patterns);
        if (!given || !(names = scratch(pool, count + 1, sizeof *names)))
            return NULL;
        memcpy((void *)names, (void *)given, count * sizeof *names);
    }
    options.patterns = names;
    options.no_labels = no_labels;
    while (options.kind < COUNT_OF(kinds) && strcmp(kinds[options.kind], kind) != 0)
        options.kind++;
    const size_t count = (size_t)PyList_Size(paths);
    sluice_dataset *dataset;
    int result;
    WITHOUT_GIL(result = sluice_dataset_open(texts, count, &options, &dataset));
    return wrap_dataset(result, dataset);
}

static PyObject *dataset_of_rows(PyObject *module UNUSED, PyObject *args)
{
    PyObject *pool, *addresses;
    unsigned fields;
    if (!PyArg_ParseTuple(args, "O!O!I", &PyList_Type, &pool, &PyList_Type, &addresses, &fields))
        return NULL;
    const size_t count = (size_t)PyList_Size(addresses);
    const sluice_array **arrays = scratch(pool, count, sizeof(void *));
    for (size_t i = 0; arrays && i < count; i++)
        if (!to_pointer(PyList_GetItem(addresses, (Py_ssize_t)i), &arrays[i]))
            return NULL;
    if (!arrays)
        return NULL;
    sluice_dataset *dataset;
    const int result =
        sluice_dataset_of_rows(arrays, fields, fields ? count / fields : 0, 0, &dataset);
    return wrap_dataset(result, dataset);
}

static PyObject *text_at(const void *texts, size_t i)
{
    return PyUnicode_DecodeFSDefault(((const char *const *)texts)[i]);
}

/* Gives (kind, samples, fingerprint, classes, skipped). */
static PyObject *describe_dataset(PyObject *module UNUSED, PyObject *capsule)
{
    const sluice_dataset_info *info =
        sluice_dataset_describe(PyCapsule_GetPointer(capsule, "dataset"));
    return !info ? NULL
                 : Py_BuildValue("sKKNN", kinds[info->kind], (unsigned long long)info->samples,
                                 (unsigned long long)info->fingerprint,
                                 new_list(info->class_count, text_at, info->classes),
                                 new_list(info->skipped_count, text_at, info->skipped));
}

static PyObject *dataset_paths(PyObject *module UNUSED, PyObject *capsule)
{
    const sluice_dataset_info *info =
        sluice_dataset_describe(PyCapsule_GetPointer(capsule, "dataset"));
    return info ? new_list(info->path_count, text_at, info->paths) : NULL;
}

static void close_loader(PyObject *capsule)
{
    sluice_loader *loader = PyCapsule_GetPointer(capsule, "loader");
    WITHOUT_GIL(sluice_loader_close(loader));
}

static PyObject *open_loader(PyObject *module UNUSED, PyObject *args)
{
    const sluice_dataset *dataset;
    sluice_loader_options options = {.struct_size = sizeof options};
    struct stream stream;
    if (!PyArg_ParseTuple(args, "O&(nKKKIIIIIIi)O&", to_dataset, &dataset, &options.batch_size,
                          &options.seed, &options.start.epoch, &options.start.sample, &options.rank,
                          &options.ranks, &options.worker, &options.workers, &options.prefetch,
                          &options.flags, &options.memory, to_optional_stream, &stream))
        return NULL;
    if (options.memory == SLUICE_HOST) {
        options.memory = SLUICE_CUSTOM;
        options.allocate = pages_allocate;
        options.deallocate = pages_free;
    }
    sluice_loader *loader;
    int result;
    ON_DEVICE_OF(&stream, result = sluice_loader_open(dataset, &options, &loader));
    if (result < 0)
        return raise_sluice_error(result);
    PyObject *capsule = PyCapsule_New(loader, "loader", close_loader);
    if (!capsule)
        sluice_loader_close(loader);
    return capsule;
}

/* One field's memory, while Python has it. */
struct loan {
    sluice_block *block;
    struct stream consumer;
    PyObject *keep; /* What keeps that stream from being destroyed. */
};

struct delivery {
    sluice_loader *loader;
    const sluice_batch *batch;
    struct loan loan;
    int has_bytes, on_host;
};

static void end_loan(PyObject *capsule)
{
    struct loan *loan = PyCapsule_GetPointer(capsule, "block");
    ON_DEVICE_OF(&loan->consumer, sluice_block_release(loan->block, loan->consumer.handle));
    Py_DECREF(loan->keep);
    PyMem_Free(loan);
}

static PyObject *lend(const struct delivery *delivery, size_t field)
{
    struct loan *loan = PyMem_Malloc(sizeof *loan);
    if (!loan)
        return PyErr_NoMemory();
    PyObject *owner = PyCapsule_New(loan, "block", end_loan);
    if (!owner) {
        PyMem_Free(loan);
        return NULL;
    }
    *loan = delivery->loan;
    loan->block = sluice_batch_take(delivery->batch, field);
    Py_INCREF(loan->keep);
    return owner;
}

static PyObject *place_of(const sluice_array *array, void *data)
{
    return Py_BuildValue("NN", describe_array(array), PyLong_FromVoidPtr(data));
}

static PyObject *sample_at(const void *samples, size_t i)
{
    const sluice_part *sample = (const sluice_part *)samples + i;
    return sample->array->path ? place_of(sample->array, sample->data) : Py_NewRef(Py_None);
}

static PyObject *bytes_at(const void *samples, size_t i)
{
    const sluice_part *sample = (const sluice_part *)samples + i;
    return sample->array->path
               ? PyBytes_FromStringAndSize(sample->data, (Py_ssize_t)sample->array->size)
               : Py_NewRef(Py_None);
}

/* glibc gives the top of its heap back whenever a batch of bytes is dropped, and faulting it in
 * again costs more than the reads. It keeps twice the largest block that it has seen freed. */
static void keep_heap_for(size_t size)
{
    void *volatile block = malloc(size < MOST_HEAP_BLOCK ? size : MOST_HEAP_BLOCK);
    free(block);
}

/* (name, owner, content). That is (array, address), or a list of those if the samples do not stack,
 * or with no owner a list of bytes. A missing sample is None. */
static PyObject *field_at(const void *source, size_t i)
{
    const struct delivery *delivery = source;
    const sluice_field *field = &delivery->batch->fields[i];
    const size_t count = delivery->batch->count;
    const bool is_bytes = delivery->has_bytes && field->samples->array->dtype == SLUICE_UINT8;
    PyObject *name = PyUnicode_DecodeFSDefault(field->name);
    if (is_bytes && delivery->on_host) {
        keep_heap_for(2 * field->size + 1);
        return Py_BuildValue("NON", name, Py_None, new_list(count, bytes_at, field->samples));
    }
    return Py_BuildValue("NNN", name, lend(delivery, i),
                         field->stacked && !is_bytes ? place_of(field->stacked, field->data)
                                                     : new_list(count, sample_at, field->samples));
}

static PyObject *key_at(const void *samples, size_t i)
{
    return PyUnicode_DecodeFSDefault(((const sluice_part *)samples)[i].array->name);
}

static PyObject *index_at(const void *indices, size_t i)
{
    return PyLong_FromUnsignedLongLong(((const uint64_t *)indices)[i]);
}

static int attempt_next(void *argument, int timeout_ms)
{
    struct delivery *delivery = argument;
    return sluice_loader_next(delivery->loader, timeout_ms, &delivery->batch);
}

/* Gives (count, fields, keys, indices, skipped, next position), or None at the end. */
static PyObject *next_batch(PyObject *module UNUSED, PyObject *args)
{
    PyObject *loader;
    struct delivery delivery = {0};
    int has_keys, has_indices, result;
    if (!PyArg_ParseTuple(args, "OO&O(pppp)", &loader, to_optional_stream, &delivery.loan.consumer,
                          &delivery.loan.keep, &delivery.has_bytes, &has_keys, &has_indices,
                          &delivery.on_host) ||
        !(delivery.loader = PyCapsule_GetPointer(loader, "loader")) ||
        !await_result(attempt_next, &delivery, &result))
        return NULL;
    const sluice_batch *batch = delivery.batch;
    if (!batch)
        return Py_NewRef(Py_None);
    has_keys = has_keys && batch->count;
    PyObject *made = Py_BuildValue(
        "nNNNN(KK)", (Py_ssize_t)batch->count,
        new_list(batch->count ? batch->field_count : 0, field_at, &delivery),
        new_list(has_keys ? batch->count : 0, key_at, has_keys ? batch->fields->samples : NULL),
        new_list(has_indices ? batch->count : 0, index_at, batch->indices),
        new_list(batch->skipped_count, text_at, batch->skipped),
        (unsigned long long)batch->next.epoch, (unsigned long long)batch->next.sample);
    sluice_batch_release(batch, SLUICE_NO_STREAM);
    return made;
}

PyMethodDef loader_methods[] = {
    {"open_dataset", open_dataset, METH_VARARGS, NULL},
    {"dataset_of_rows", dataset_of_rows, METH_VARARGS, NULL},
    {"describe_dataset", describe_dataset, METH_O, NULL},
    {"dataset_paths", dataset_paths, METH_O, NULL},
    {"open_loader", open_loader, METH_VARARGS, NULL},
    {"next_batch", next_batch, METH_VARARGS, NULL},
    {"export_dlpack", export_dlpack, METH_VARARGS, NULL},
    {0},
};
