/* sluice._native: converts arguments for libsluice, and calls it without the GIL. Memory is passed
 * by address, so the Python side is what keeps it alive. The first argument of several functions is
 * a `pool`: a list that holds what has to outlast the call or its job. */

#ifndef PYTHON_NATIVE_H
#define PYTHON_NATIVE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "arrays/engine/engine.h"

/* Runs one statement with the GIL released. */
#define WITHOUT_GIL(...)                                                                           \
    do {                                                                                           \
        PyThreadState *released = PyEval_SaveThread();                                             \
        __VA_ARGS__;                                                                               \
        PyEval_RestoreThread(released);                                                            \
    } while (0)

/* The same, with the device of a `struct stream *` current, if it names one. */
#define ON_DEVICE_OF(stream, ...)                                                                  \
    do {                                                                                           \
        struct core_scope scope;                                                                   \
        WITHOUT_GIL(const bool entered =                                                           \
                        (stream)->device >= 0 && !core->enter(&scope, (stream)->device);           \
                    __VA_ARGS__; if (entered) core->leave(&scope));                                \
    } while (0)

#define UNUSED __attribute__((unused))

/* module.c */

/* An "O&" converter from an int to a pointer. */
int to_pointer(PyObject *number, void *pointer);
/* Raises for the failed libsluice call that gave `code`, and returns NULL. */
PyObject *raise_sluice_error(int code);
/* A list of `item(source, i)` for each i below `count`. */
PyObject *new_list(size_t count, PyObject *(*item)(const void *source, size_t i),
                   const void *source);
/* Zeroed memory that lasts as long as the list `pool`. */
void *scratch(PyObject *pool, size_t count, size_t size);
/* The numbers of a tuple, in such memory. None gives NULL. */
bool read_numbers(PyObject *pool, PyObject *tuple, const uint64_t **numbers);
/* Calls `attempt` without the GIL until it is no longer SLUICE_PENDING, and answers signals in
 * between. False, with an exception, if a handler raised or `attempt` failed. */
bool await_result(int (*attempt)(void *argument, int timeout_ms), void *argument, int *result);

/* memory.c */

bool add_span_type(PyObject *module);
PyObject *new_shape(const int64_t *sizes, int count);

/* pages.c: these need no GIL. */

/* For munmap to free. NULL if there is no room. */
void *pages_map(size_t size);
/* A loader's allocator. */
void *pages_allocate(void *context, size_t size);
void pages_free(void *context, void *block, size_t size);

/* sets.c */

/* The C strings of a list of bytes. */
const char **borrow_paths(PyObject *pool, PyObject *paths);
/* (name, dtype, shape, fortran_order, descr, path, offset, size, address) */
PyObject *describe_array(const sluice_array *array);
/* Takes over the source, whatever the result. The capsule's name is "source". */
PyObject *wrap_source(struct sluice_source *source);

/* streams.c */

struct stream {
    hipStream_t handle;
    int device; /* Whose null stream a handle of 0 is; -1 for the current device's. */
};

/* An "O&" converter from (handle, device), or from None, which gives SLUICE_NO_STREAM. */
int to_optional_stream(PyObject *pair, void *stream);
/* From (a list of streams, whether the job holds the one that it names). */
bool read_order(PyObject *pool, PyObject *order, struct job_options *options);

extern PyMethodDef file_methods[], job_methods[], loader_methods[], memory_methods[],
    stream_methods[], set_methods[];

#endif
