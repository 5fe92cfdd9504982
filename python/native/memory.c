/* Where the bytes of a memoryview or a DLPack capsule lie, and host memory of our own. */

#include "dlpack.h"

#include <sys/mman.h>
#include <unistd.h>

/* The view must outlive the address. */
static PyObject *address_of(PyObject *module UNUSED, PyObject *view)
{
    Py_buffer buffer;
    if (PyObject_GetBuffer(view, &buffer, PyBUF_FULL_RO) < 0)
        return NULL;
    void *const address = buffer.buf;
    PyBuffer_Release(&buffer);
    return PyLong_FromVoidPtr(address);
}

PyObject *new_shape(const int64_t *sizes, int count)
{
    PyObject *tuple = PyTuple_New(count);
    for (int i = 0; tuple && i < count; i++) {
        PyObject *size = PyLong_FromLongLong(sizes[i]);
        if (size)
            PyTuple_SetItem(tuple, i, size);
        else
            Py_CLEAR(tuple);
    }
    return tuple;
}

/* The capsule is left unconsumed: it then keeps the tensor alive, and frees it, by itself. */
static PyObject *describe_dlpack(PyObject *module UNUSED, PyObject *capsule)
{
    const struct dlpack_tensor *tensor;
    bool read_only = false;
    if (PyCapsule_IsValid(capsule, "dltensor_versioned")) {
        const struct dlpack_versioned *managed =
            PyCapsule_GetPointer(capsule, "dltensor_versioned");
        if (managed->major != 1)
            return PyErr_Format(PyExc_BufferError, "DLPack %u is not supported", managed->major);
        /* A read into a copy would be lost. */
        read_only = managed->flags & (DLPACK_READ_ONLY | DLPACK_COPIED);
        tensor = &managed->tensor;
    } else if (!(tensor = PyCapsule_GetPointer(capsule, "dltensor"))) {
        return NULL;
    }
    return Py_BuildValue(
        "KNiiiNN", (unsigned long long)(uintptr_t)tensor->data + tensor->byte_offset,
        PyBool_FromLong(read_only), tensor->type_code, tensor->bits, tensor->lanes,
        new_shape(tensor->shape, tensor->dimensions),
        tensor->strides ? new_shape(tensor->strides, tensor->dimensions) : Py_NewRef(Py_None));
}

/* Writable bytes, offered through the buffer protocol. */
struct span {
    PyObject ob_base;
    PyObject *owner; /* NULL for a mapping, which owns itself. */
    char *address;
    Py_ssize_t size;
};

static PyTypeObject *span_type;

/* One array that is kept must not keep a whole model, so a mapping's spans have their pages to
 * themselves, and give them back. */
static void give_back(const struct span *span, const struct span *mapping)
{
    const uintptr_t page = (uintptr_t)getpagesize(), first = (uintptr_t)span->address & -page;
    /* Or the kernel would fill the gaps between kept arrays again, to make huge pages. */
    madvise(mapping->address, (size_t)mapping->size, MADV_NOHUGEPAGE);
    madvise((void *)first, (uintptr_t)span->address - first + (uintptr_t)span->size, MADV_DONTNEED);
}

static void free_span(PyObject *object)
{
    struct span *span = (struct span *)object;
    const struct span *owner = (struct span *)span->owner;
    if (!owner)
        WITHOUT_GIL(munmap(span->address, (size_t)span->size));
    else if (Py_IS_TYPE(span->owner, span_type) && !owner->owner && span->size)
        give_back(span, owner);
    Py_XDECREF(span->owner);
    PyObject_Free(span);
    Py_DECREF(span_type);
}

static int export_span(PyObject *object, Py_buffer *view, int flags)
{
    struct span *span = (struct span *)object;
    return PyBuffer_FillInfo(view, object, span->address, span->size, 0, flags);
}

bool add_span_type(PyObject *module)
{
    static PyType_Slot slots[] = {
        {Py_tp_dealloc, (void *)free_span}, {Py_bf_getbuffer, (void *)export_span}, {0}};
    static PyType_Spec spec = {"sluice._native.Span", sizeof(struct span), 0,
                               Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
    span_type = (PyTypeObject *)PyType_FromSpec(&spec);
    return span_type && PyModule_AddType(module, span_type) == 0;
}

static PyObject *new_span(PyObject *owner, void *address, Py_ssize_t size)
{
    struct span *span = PyObject_New(struct span, span_type);
    if (span) {
        span->owner = Py_XNewRef(owner);
        span->address = address;
        span->size = size;
    }
    return (PyObject *)span;
}

static PyObject *span_of(PyObject *module UNUSED, PyObject *args)
{
    PyObject *owner;
    void *address;
    Py_ssize_t size;
    if (!PyArg_ParseTuple(args, "OO&n", &owner, to_pointer, &address, &size))
        return NULL;
    return new_span(owner, address, size);
}

static PyObject *map_memory(PyObject *module UNUSED, PyObject *args)
{
    Py_ssize_t size;
    if (!PyArg_ParseTuple(args, "n", &size))
        return NULL;
    void *address = pages_map((size_t)size);
    if (!address)
        return PyErr_Format(PyExc_MemoryError, "no room for %zd bytes of arrays", size);
    PyObject *span = new_span(NULL, address, size);
    if (!span)
        munmap(address, (size_t)size);
    return Py_BuildValue("NN", span, PyLong_FromVoidPtr(address));
}

PyMethodDef memory_methods[] = {
    {"span_of", span_of, METH_VARARGS, NULL},
    {"map_memory", map_memory, METH_VARARGS, NULL},
    {"address_of", address_of, METH_O, NULL},
    {"describe_dlpack", describe_dlpack, METH_O, NULL},
    {0},
};
