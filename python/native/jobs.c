/* Loads and saves. A job's capsule holds the owners of its memory, and lets go of them only once
 * the job has ended. */

#include "native.h"

static void finish_job(PyObject *capsule)
{
    sluice_job *job = PyCapsule_GetPointer(capsule, "job");
    PyObject *held = PyCapsule_GetContext(capsule);
    sluice_cancel(job);
    WITHOUT_GIL(sluice_finish(job));
    Py_XDECREF(held);
}

static PyObject *wrap_job(int result, sluice_job *job, PyObject *held)
{
    if (result < 0)
        return raise_sluice_error(result);
    PyObject *capsule = PyCapsule_New(job, "job", finish_job);
    if (capsule)
        PyCapsule_SetContext(capsule, Py_NewRef(held));
    else
        WITHOUT_GIL(sluice_finish(job));
    return capsule;
}

/* Each item is (array, start, count, address, capacity, dtype). */
static bool plan_item(PyObject *pool, PyObject *item, struct plan *plan)
{
    PyObject *start, *count;
    sluice_part part = {0};
    if (!PyArg_ParseTuple(item, "O&OOO&Ki", to_pointer, &part.array, &start, &count, to_pointer,
                          &part.data, &part.capacity, &part.dtype) ||
        !read_numbers(pool, start, &part.start) || !read_numbers(pool, count, &part.count))
        return false;
    const int result = plan_add_part(plan, &part);
    return !result || raise_sluice_error(result);
}

static PyObject *load(PyObject *module UNUSED, PyObject *args)
{
    PyObject *pool, *items, *order;
    int on_host, result;
    struct job_options options;
    if (!PyArg_ParseTuple(args, "O!O!pO", &PyList_Type, &pool, &PyList_Type, &items, &on_host,
                          &order) ||
        !read_order(pool, order, &options))
        return NULL;
    /* The host has no allocations that a request must keep inside. */
    struct plan plan = {.one_allocation = on_host};
    for (Py_ssize_t i = 0; i < PyList_Size(items); i++) {
        if (!plan_item(pool, PyList_GetItem(items, i), &plan)) {
            plan_free(&plan);
            return NULL;
        }
    }
    sluice_job *job = NULL;
    WITHOUT_GIL(result = engine_start(&plan, &options, &job));
    return wrap_job(result, job, pool);
}

/* Each item is (name, dtype, shape, fortran_order, descr, address, size). */
static sluice_part *read_arrays(PyObject *pool, PyObject *items)
{
    const size_t count = (size_t)PyList_Size(items);
    sluice_part *parts = scratch(pool, count, sizeof *parts);
    sluice_array *arrays = parts ? scratch(pool, count, sizeof *arrays) : NULL;
    if (!arrays)
        return NULL;
    for (size_t i = 0; i < count; i++) {
        PyObject *shape;
        int dtype, fortran_order;
        if (!PyArg_ParseTuple(PyList_GetItem(items, (Py_ssize_t)i), "siO!pzO&K", &arrays[i].name,
                              &dtype, &PyTuple_Type, &shape, &fortran_order, &arrays[i].descr,
                              to_pointer, &parts[i].data, &parts[i].capacity) ||
            !read_numbers(pool, shape, &arrays[i].shape))
            return NULL;
        arrays[i].dtype = (sluice_dtype)dtype;
        arrays[i].ndim = (unsigned)PyTuple_Size(shape);
        arrays[i].fortran_order = fortran_order;
        parts[i].array = &arrays[i];
    }
    return parts;
}

static sluice_pair *read_pairs(PyObject *pool, PyObject *items)
{
    sluice_pair *pairs = scratch(pool, (size_t)PyList_Size(items), sizeof *pairs);
    for (Py_ssize_t i = 0; pairs && i < PyList_Size(items); i++)
        if (!PyArg_ParseTuple(PyList_GetItem(items, i), "yy", &pairs[i].key, &pairs[i].value))
            return NULL;
    return pairs;
}

static PyObject *save(PyObject *module UNUSED, PyObject *args)
{
    PyObject *pool, *items, *metadata, *streams;
    const char *path;
    sluice_save_options options = {.struct_size = sizeof options};
    struct job_options order;
    const sluice_part *parts;
    if (!PyArg_ParseTuple(args, "O!yO!O!iIO", &PyList_Type, &pool, &path, &PyList_Type, &items,
                          &PyList_Type, &metadata, &options.format, &options.flags, &streams) ||
        !read_order(pool, streams, &order) || !(parts = read_arrays(pool, items)) ||
        !(options.metadata = read_pairs(pool, metadata)))
        return NULL;
    options.metadata_count = (size_t)PyList_Size(metadata);
    const size_t count = (size_t)PyList_Size(items);
    sluice_job *job = NULL;
    int result;
    WITHOUT_GIL(result = save_start(path, parts, count, &options, order, &job));
    return wrap_job(result, job, pool);
}

/* The two tables are bytes: pairs of 64-bit words. */
static PyObject *save_bytes(PyObject *module UNUSED, PyObject *args)
{
    PyObject *pool, *streams;
    const char *path;
    struct byte_runs bytes;
    Py_ssize_t runs, places;
    int durable, result;
    struct job_options order;
    if (!PyArg_ParseTuple(args, "O!yy#y#pO", &PyList_Type, &pool, &path, &bytes.runs, &runs,
                          &bytes.places, &places, &durable, &streams) ||
        !read_order(pool, streams, &order))
        return NULL;
    bytes.count = (size_t)runs / sizeof *bytes.runs;
    bytes.place_count = (size_t)places / sizeof *bytes.places;
    sluice_job *job = NULL;
    WITHOUT_GIL(result = save_bytes_start(path, &bytes, durable, order, &job));
    return wrap_job(result, job, pool);
}

static int attempt_job(void *job, int timeout_ms)
{
    return sluice_wait(job, timeout_ms);
}

static PyObject *wait_job(PyObject *module UNUSED, PyObject *capsule)
{
    sluice_job *job = PyCapsule_GetPointer(capsule, "job");
    int result;
    if (!job || !await_result(attempt_job, job, &result))
        return NULL;
    Py_RETURN_NONE;
}

/* Says whether the job has stopped in time. */
static PyObject *cancel_job(PyObject *module UNUSED, PyObject *args)
{
    PyObject *capsule;
    int timeout_ms, result;
    sluice_job *job;
    if (!PyArg_ParseTuple(args, "Oi", &capsule, &timeout_ms) ||
        !(job = PyCapsule_GetPointer(capsule, "job")))
        return NULL;
    sluice_cancel(job);
    WITHOUT_GIL(result = sluice_wait(job, timeout_ms));
    return PyBool_FromLong(result != SLUICE_PENDING);
}

PyMethodDef job_methods[] = {
    {"load", load, METH_VARARGS, NULL},
    {"save", save, METH_VARARGS, NULL},
    {"save_bytes", save_bytes, METH_VARARGS, NULL},
    {"wait_job", wait_job, METH_O, NULL},
    {"cancel_job", cancel_job, METH_VARARGS, NULL},
    {0},
};
