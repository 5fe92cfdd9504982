#include "native.h"

#define SIGNAL_CHECK_MS 50

int to_pointer(PyObject *number, void *pointer)
{
    *(void **)pointer = PyLong_AsVoidPtr(number);
    return !PyErr_Occurred();
}

PyObject *raise_sluice_error(int code)
{
    PyObject *errors = PyImport_ImportModule("sluice._errors");
    PyObject *error = errors ? PyObject_CallMethod(errors, "from_sluice", "iN", -code,
                                                   PyUnicode_DecodeFSDefault(sluice_last_error()))
                             : NULL;
    if (error)
        PyErr_SetObject((PyObject *)Py_TYPE(error), error);
    Py_XDECREF(error);
    Py_XDECREF(errors);
    return NULL;
}

PyObject *new_list(size_t count, PyObject *(*item)(const void *source, size_t i),
                   const void *source)
{
    PyObject *list = PyList_New((Py_ssize_t)count);
    for (size_t i = 0; list && i < count; i++) {
        PyObject *made = item(source, i);
        if (made)
            PyList_SetItem(list, (Py_ssize_t)i, made);
        else
            Py_CLEAR(list);
    }
    return list;
}

void *scratch(PyObject *pool, size_t count, size_t size)
{
    /* The byte more keeps an empty block from being a shared constant. */
    PyObject *block = PyByteArray_FromStringAndSize(NULL, (Py_ssize_t)(count * size + 1));
    const bool kept = block && PyList_Append(pool, block) == 0;
    Py_XDECREF(block);
    return kept ? memset(PyByteArray_AsString(block), 0, count * size) : NULL;
}

bool read_numbers(PyObject *pool, PyObject *tuple, const uint64_t **numbers)
{
    if (tuple == Py_None)
        return true;
    const Py_ssize_t count = PyTuple_Size(tuple);
    uint64_t *values = count < 0 ? NULL : scratch(pool, (size_t)count, sizeof *values);
    for (Py_ssize_t i = 0; values && i < count && !PyErr_Occurred(); i++)
        values[i] = PyLong_AsUnsignedLongLong(PyTuple_GetItem(tuple, i));
    *numbers = values;
    return !PyErr_Occurred();
}

bool await_result(int (*attempt)(void *argument, int timeout_ms), void *argument, int *result)
{
    do {
        if (PyErr_CheckSignals() < 0)
            return false;
        WITHOUT_GIL(*result = attempt(argument, SIGNAL_CHECK_MS));
    } while (*result == SLUICE_PENDING);
    if (*result < 0)
        raise_sluice_error(*result);
    return *result >= 0;
}

static bool fill(PyObject *module)
{
    PyMethodDef *const tables[] = {file_methods,   job_methods,    loader_methods,
                                   memory_methods, stream_methods, set_methods};
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        if (PyModule_AddFunctions(module, tables[i]) < 0)
            return false;
#define ADD(name) (PyModule_AddIntConstant(module, #name, SLUICE_##name) == 0)
    return ADD(CACHED) && ADD(DIRECT) && ADD(SKIP_BAD) && ADD(NO_SYNC) && ADD(SHUFFLE) &&
           ADD(DROP_LAST) && ADD(EVEN_RANKS) && ADD(NPY) && ADD(SAFETENSORS) && ADD(HOST) &&
           ADD(PINNED) && ADD(DEVICE) && ADD(CHECKSUMS) && add_span_type(module) &&
           PyModule_AddStringConstant(module, "version", sluice_version()) == 0;
}

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "sluice._native",
                                        .m_size = -1};

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void)
{
    (void)core_bind(); /* It is linked in. */
    PyObject *module = PyModule_Create(&definition);
    if (module && !fill(module))
        Py_CLEAR(module);
    return module;
}
