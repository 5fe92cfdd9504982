/* Streams, and a job's order among them. */

#include "native.h"

static int to_stream(PyObject *pair, void *stream)
{
    struct core_stream *out = stream;
    return PyArg_ParseTuple(pair, "O&i", to_pointer, &out->handle, &out->device);
}

int to_optional_stream(PyObject *pair, void *stream)
{
    struct core_stream given = {SLUICE_NO_STREAM, -1};
    const bool good = pair == Py_None || to_stream(pair, &given);
    *(struct stream *)stream = (struct stream){given.handle, given.device};
    return good;
}

bool read_order(PyObject *pool, PyObject *order, struct job_options *options)
{
    PyObject *list;
    int holds;
    if (!PyArg_ParseTuple(order, "O!p", &PyList_Type, &list, &holds))
        return false;
    const size_t count = (size_t)PyList_Size(list);
    struct core_stream *streams = scratch(pool, count, sizeof *streams);
    for (size_t i = 0; streams && i < count; i++)
        if (!to_stream(PyList_GetItem(list, (Py_ssize_t)i), &streams[i]))
            return false;
    *options =
        (struct job_options){.holds_stream = holds, .streams = streams, .stream_count = count};
    return streams;
}

static PyObject *new_stream(PyObject *module UNUSED, PyObject *args)
{
    int device, result;
    hipStream_t stream;
    if (!PyArg_ParseTuple(args, "i", &device))
        return NULL;
    WITHOUT_GIL(result = core_status(core->create_stream(device, &stream), "cannot make a stream"));
    return result ? raise_sluice_error(result) : PyLong_FromVoidPtr(stream);
}

static PyObject *order_streams(PyObject *module UNUSED, PyObject *args)
{
    struct core_stream first, second;
    int result;
    if (!PyArg_ParseTuple(args, "O&O&", to_stream, &first, to_stream, &second))
        return NULL;
    WITHOUT_GIL(result = core_status(core->order_streams(first, second), "cannot use the stream"));
    if (result)
        return raise_sluice_error(result);
    Py_RETURN_NONE;
}

PyMethodDef stream_methods[] = {
    {"new_stream", new_stream, METH_VARARGS, NULL},
    {"order_streams", order_streams, METH_VARARGS, NULL},
    {0},
};
