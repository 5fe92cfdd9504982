/* Opening files of arrays, and listing them. */

#include "native.h"

#include "arrays/engine/saves.h"

const char **borrow_paths(PyObject *pool, PyObject *paths)
{
    const char **texts = scratch(pool, (size_t)PyList_Size(paths), sizeof *texts);
    for (Py_ssize_t i = 0; texts && i < PyList_Size(paths); i++)
        if (!PyArg_Parse(PyList_GetItem(paths, i), "y", &texts[i]))
            return NULL;
    return texts;
}

static PyObject *new_text(const char *text)
{
    text = text ? text : "";
    if (!strstr(text, "\xc0\x80"))
        return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "surrogateescape");
    PyObject *raw = PyBytes_FromString(text);
    PyObject *whole =
        raw ? PyObject_CallMethod(raw, "replace", "yy#", "\xc0\x80", "", (Py_ssize_t)1) : NULL;
    PyObject *decoded =
        whole ? PyUnicode_FromEncodedObject(whole, "utf-8", "surrogateescape") : NULL;
    Py_XDECREF(raw);
    Py_XDECREF(whole);
    return decoded;
}

PyObject *describe_array(const sluice_array *array)
{
    return Py_BuildValue("NsNNNNKKN", new_text(array->name), sluice_dtype_name(array->dtype),
                         new_shape((const int64_t *)array->shape, (int)array->ndim),
                         PyBool_FromLong(array->fortran_order), new_text(array->descr),
                         PyUnicode_DecodeFSDefault(array->path ? array->path : ""),
                         (unsigned long long)array->offset, (unsigned long long)array->size,
                         PyLong_FromVoidPtr((void *)array));
}

static PyObject *array_at(const void *set, size_t i)
{
    return describe_array(sluice_at(set, i));
}

static PyObject *metadata_at(const void *set, size_t i)
{
    const sluice_pair *pair = sluice_metadata(set, i);
    return Py_BuildValue("NN", new_text(pair->key), new_text(pair->value));
}

static void close_set(PyObject *capsule)
{
    sluice_close(PyCapsule_GetPointer(capsule, "set"));
}

/* Gives (set, arrays, metadata). */
static PyObject *open_set(PyObject *module UNUSED, PyObject *args)
{
    PyObject *pool, *paths;
    unsigned flags;
    const char **texts;
    if (!PyArg_ParseTuple(args, "O!O!I", &PyList_Type, &pool, &PyList_Type, &paths, &flags) ||
        !(texts = borrow_paths(pool, paths)))
        return NULL;
    const size_t count = (size_t)PyList_Size(paths);
    sluice_set *set;
    int result;
    WITHOUT_GIL(result = sluice_open_many(texts, count, flags, &set));
    if (result < 0)
        return raise_sluice_error(result);
    PyObject *capsule = PyCapsule_New(set, "set", close_set);
    if (!capsule) {
        sluice_close(set);
        return NULL;
    }
    size_t pairs = 0;
    while (sluice_metadata(set, pairs))
        pairs++;
    return Py_BuildValue("NNN", capsule, new_list(sluice_count(set), array_at, set),
                         new_list(pairs, metadata_at, set));
}

static void release_source(PyObject *capsule)
{
    struct sluice_source *source = PyCapsule_GetPointer(capsule, "source");
    WITHOUT_GIL(source_release(source));
}

PyObject *wrap_source(struct sluice_source *source)
{
    PyObject *capsule = PyCapsule_New(source, "source", release_source);
    if (!capsule)
        source_release(source);
    return capsule;
}

/* Each item is (name, dtype, shape, offset, its CRC-32 or -1). */
static bool add_array(PyObject *pool, PyObject *item, struct sluice_source *source)
{
    PyObject *shape;
    long long checksum;
    sluice_array array = {.descr = ""};
    if (!PyArg_ParseTuple(item, "siO!KL", &array.name, &array.dtype, &PyTuple_Type, &shape,
                          &array.offset, &checksum) ||
        !read_numbers(pool, shape, &array.shape))
        return false;
    array.ndim = (unsigned)PyTuple_Size(shape);
    int status = array_measure(&array, &array.size);
    if (!status && (array.offset > source->size || array.size > source->size - array.offset))
        status = FAIL(EBADMSG, "truncated: it ends inside '%.200s'", array.name);
    const struct sluice_encoding sum = {array.offset, array.size, 0, CHECKSUM_CRC32,
                                        (uint64_t)checksum};
    array.encoding = checksum < 0 ? NULL : &sum;
    status = error_in(source->path, status ? status : source_add(source, &array));
    return !status || raise_sluice_error(status);
}

static PyObject *own_array_at(const void *source, size_t i)
{
    return describe_array(&((const struct sluice_source *)source)->arrays[i]);
}

/* For arrays whose places in a file the caller knows. Gives (owner, arrays). */
static PyObject *arrays_at(PyObject *module UNUSED, PyObject *args)
{
    PyObject *pool, *items;
    const char *path;
    struct sluice_source *source;
    int result;
    if (!PyArg_ParseTuple(args, "O!yO!", &PyList_Type, &pool, &path, &PyList_Type, &items))
        return NULL;
    WITHOUT_GIL(saves_await(path); result = source_open(NULL, path, NO_HEADERS, &source));
    PyObject *owner = result ? raise_sluice_error(result) : wrap_source(source);
    for (Py_ssize_t i = 0; owner && i < PyList_Size(items); i++)
        if (!add_array(pool, PyList_GetItem(items, i), source))
            Py_CLEAR(owner);
    return owner ? Py_BuildValue("NN", owner, new_list(source->count, own_array_at, source)) : NULL;
}

/* Gives {name: (number, bits)}. */
static PyObject *dtypes(PyObject *module UNUSED, PyObject *none UNUSED)
{
    PyObject *table = PyDict_New();
    for (sluice_dtype dtype = SLUICE_OTHER + 1; table && sluice_dtype_name(dtype); dtype++) {
        PyObject *entry = Py_BuildValue("iI", dtype, sluice_dtype_bits(dtype));
        if (!entry || PyDict_SetItemString(table, sluice_dtype_name(dtype), entry) < 0)
            Py_CLEAR(table);
        Py_XDECREF(entry);
    }
    return table;
}

PyMethodDef set_methods[] = {
    {"open_set", open_set, METH_VARARGS, NULL},
    {"arrays_at", arrays_at, METH_VARARGS, NULL},
    {"dtypes", dtypes, METH_NOARGS, NULL},
    {0},
};
