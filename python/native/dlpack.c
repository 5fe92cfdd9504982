/* A DLPack capsule for memory that a Python object keeps alive. */

#include "dlpack.h"

struct exported {
    union {
        struct dlpack_legacy legacy;
        struct dlpack_versioned versioned;
    };
    PyObject *owner;
    int64_t sizes[]; /* The shape, then the strides. */
};

/* A consumer may call it on any thread, and even after the interpreter has ended. */
static void delete_export(void *managed)
{
    struct exported *exported = managed;
    if (Py_IsInitialized()) {
        const PyGILState_STATE state = PyGILState_Ensure();
        Py_DECREF(exported->owner);
        PyGILState_Release(state);
    }
    free(exported);
}

static void delete_legacy(struct dlpack_legacy *managed)
{
    delete_export(managed);
}

static void delete_versioned(struct dlpack_versioned *managed)
{
    delete_export(managed);
}

/* A consumer renames the capsule, and then calls the deleter itself. */
static void drop_capsule(PyObject *capsule)
{
    const char *name = PyCapsule_GetName(capsule);
    if (name && strncmp(name, "dltensor", strlen("dltensor")) == 0)
        delete_export(PyCapsule_GetPointer(capsule, name));
}

PyObject *export_dlpack(PyObject *module UNUSED, PyObject *args)
{
    struct dlpack_tensor tensor = {.lanes = 1};
    PyObject *owner, *sizes;
    int versioned;
    if (!PyArg_ParseTuple(args, "OO&(ii)(bb)O!p", &owner, to_pointer, &tensor.data,
                          &tensor.device_type, &tensor.device, &tensor.type_code, &tensor.bits,
                          &PyTuple_Type, &sizes, &versioned))
        return NULL;
    const Py_ssize_t count = PyTuple_Size(sizes);
    struct exported *exported = malloc(sizeof *exported + (size_t)count * sizeof(int64_t));
    if (!exported)
        return PyErr_NoMemory();
    for (Py_ssize_t i = 0; i < count; i++)
        exported->sizes[i] = PyLong_AsLongLong(PyTuple_GetItem(sizes, i));
    tensor.dimensions = (int32_t)(count / 2);
    tensor.shape = exported->sizes;
    tensor.strides = exported->sizes + count / 2;
    if (versioned)
        exported->versioned =
            (struct dlpack_versioned){1, 1, .deleter = delete_versioned, .tensor = tensor};
    else
        exported->legacy = (struct dlpack_legacy){tensor, .deleter = delete_legacy};
    PyObject *capsule =
        PyErr_Occurred()
            ? NULL
            : PyCapsule_New(exported, versioned ? "dltensor_versioned" : "dltensor", drop_capsule);
    if (capsule)
        exported->owner = Py_NewRef(owner);
    else
        free(exported);
    return capsule;
}
