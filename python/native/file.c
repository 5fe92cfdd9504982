/* Open files, and transfers of their plain bytes. A transfer holds a Python object, and so its
 * buffers, from the call that starts it until `collect` hands that object back; no signal can come
 * in between. Failures are (errno, sentence). */

#include "native.h"

#include <fcntl.h>
#include <semaphore.h>

struct transfer {
    struct transfer *next;
    PyObject *owner;
    sluice_job *job;
    atomic_uint unfinished; /* Its start and its job. The last to end lists it. */
    size_t count;
    uint64_t moved[];
};

static struct transfer *_Atomic ended;
static sem_t any_ended;

static PyObject *open_file(PyObject *module UNUSED, PyObject *args)
{
    int fd, result;
    const char *path;
    struct sluice_source *source;
    if (!PyArg_ParseTuple(args, "iy", &fd, &path))
        return NULL;
    if ((fd = fcntl(fd, F_DUPFD_CLOEXEC, 0)) < 0)
        return PyErr_SetFromErrnoWithFilename(PyExc_OSError, path);
    WITHOUT_GIL(result = error_in(path, source_from_descriptor(fd, path, &source)));
    return result ? raise_sluice_error(result) : wrap_source(source);
}

/* On the caller's thread. Gives the count, or the failure. */
static PyObject *transfer_now(PyObject *module UNUSED, PyObject *args)
{
    PyObject *file;
    const struct sluice_source *source;
    int write;
    void *address;
    Py_ssize_t size;
    long long offset;
    if (!PyArg_ParseTuple(args, "OpO&nL", &file, &write, to_pointer, &address, &size, &offset) ||
        !(source = PyCapsule_GetPointer(file, "source")))
        return NULL;
    ssize_t count;
    WITHOUT_GIL(count = write ? hipFileWrite(source->handle, address, (size_t)size, offset, 0)
                              : hipFileRead(source->handle, address, (size_t)size, offset, 0));
    if (count >= 0)
        return PyLong_FromSsize_t(count);
    const int status = error_in(source->path, core_status(count == -1 ? -errno : (int)count,
                                                          write ? "cannot write" : "cannot read"));
    return Py_BuildValue("iN", -status, PyUnicode_DecodeFSDefault(sluice_last_error()));
}

static int end_part(void *context, int status, const atomic_bool *cancelled UNUSED)
{
    struct transfer *transfer = context;
    if (--transfer->unfinished)
        return status;
    transfer->next = ended;
    while (!atomic_compare_exchange_weak(&ended, &transfer->next, transfer))
        continue;
    sem_post(&any_ended);
    return status;
}

/* Range i has `sizes[i]` bytes, at `offsets[i]` of the file and at `base + places[i] * unit`. */
struct ranges {
    uint64_t base, unit;
    const uint64_t *places, *sizes, *offsets;
};

static int start(struct transfer *transfer, const struct sluice_source *source, bool write,
                 const struct ranges *ranges, struct job_options *order)
{
    struct plan plan = {.write = write};
    int status = 0;
    for (size_t i = 0; i < transfer->count && !status; i++) {
        void *const memory = (void *)(ranges->base + ranges->places[i] * ranges->unit);
        if (!(status = plan_add_range(&plan, source, ranges->offsets[i], memory, ranges->sizes[i])))
            plan.extents[i].moved = &transfer->moved[i];
    }
    order->finish = end_part;
    order->context = transfer;
    if (!status)
        status = engine_start(&plan, order, &transfer->job);
    plan_free(&plan);
    return status;
}

static PyObject *start_transfer(PyObject *module UNUSED, PyObject *args)
{
    PyObject *pool, *owner, *file, *order;
    const struct sluice_source *source;
    int write, result;
    struct ranges ranges;
    Py_ssize_t sizes[3];
    struct job_options options;
    if (!PyArg_ParseTuple(args, "O!OOp(KKy#y#y#)O", &PyList_Type, &pool, &owner, &file, &write,
                          &ranges.base, &ranges.unit, &ranges.places, &sizes[0], &ranges.sizes,
                          &sizes[1], &ranges.offsets, &sizes[2], &order) ||
        !(source = PyCapsule_GetPointer(file, "source")) || !read_order(pool, order, &options))
        return NULL;
    const size_t size = (size_t)Py_MIN(sizes[0], Py_MIN(sizes[1], sizes[2]));
    struct transfer *transfer = calloc(1, sizeof *transfer + size);
    if (!transfer)
        return PyErr_NoMemory();
    transfer->count = size / sizeof(uint64_t);
    transfer->unfinished = 2;
    WITHOUT_GIL(result = start(transfer, source, write, &ranges, &options));
    if (result) {
        free(transfer);
        return Py_BuildValue("iN", -result, PyUnicode_DecodeFSDefault(sluice_last_error()));
    }
    transfer->owner = Py_NewRef(owner);
    (void)end_part(transfer, 0, NULL);
    Py_RETURN_NONE;
}

static PyObject *count_at(const void *moved, size_t i)
{
    return PyLong_FromUnsignedLongLong(((const uint64_t *)moved)[i]);
}

/* Waits, and gives a list of (owner, its byte counts or its failure), newest first. */
static PyObject *collect(PyObject *module UNUSED, PyObject *none UNUSED)
{
    PyObject *finished = PyList_New(0);
    WITHOUT_GIL(sem_wait(&any_ended));
    struct transfer *next = finished ? atomic_exchange(&ended, NULL) : NULL;
    for (struct transfer *transfer; (transfer = next); free(transfer)) {
        next = transfer->next;
        const int status = sluice_finish(transfer->job);
        PyObject *pair = Py_BuildValue(
            "NN", transfer->owner,
            status ? Py_BuildValue("iN", -status, PyUnicode_DecodeFSDefault(sluice_last_error()))
                   : new_list(transfer->count, count_at, transfer->moved));
        if (!pair || PyList_Append(finished, pair) < 0)
            PyErr_WriteUnraisable(finished);
        Py_XDECREF(pair);
    }
    return finished;
}

/* Comes before `collect`. A forked child calls it again, and abandons its parent's transfers. */
static PyObject *reset_transfers(PyObject *module UNUSED, PyObject *none UNUSED)
{
    ended = NULL;
    sem_init(&any_ended, 0, 0);
    Py_RETURN_NONE;
}

PyMethodDef file_methods[] = {
    {"open_file", open_file, METH_VARARGS, NULL},
    {"transfer_now", transfer_now, METH_VARARGS, NULL},
    {"start_transfer", start_transfer, METH_VARARGS, NULL},
    {"collect", collect, METH_NOARGS, NULL},
    {"reset_transfers", reset_transfers, METH_NOARGS, NULL},
    {0},
};
