#include "arrays/formats/torch_tensor.h"

#include "arrays/dtype.h"
#include "arrays/support/list.h"

#include <inttypes.h>
#include <stdio.h>

static const char *const storage_types[] = {
    [SLUICE_BOOL] = "BoolStorage",
    [SLUICE_INT8] = "CharStorage",
    [SLUICE_INT16] = "ShortStorage",
    [SLUICE_INT32] = "IntStorage",
    [SLUICE_INT64] = "LongStorage",
    [SLUICE_UINT8] = "ByteStorage UntypedStorage",
    [SLUICE_FLOAT16] = "HalfStorage",
    [SLUICE_BFLOAT16] = "BFloat16Storage",
    [SLUICE_FLOAT32] = "FloatStorage",
    [SLUICE_FLOAT64] = "DoubleStorage",
    [SLUICE_COMPLEX64] = "ComplexFloatStorage",
    [SLUICE_COMPLEX128] = "ComplexDoubleStorage",
};

sluice_dtype torch_dtype(const struct pickled *global)
{
    for (sluice_dtype dtype = SLUICE_OTHER + 1; sluice_dtype_name(dtype); dtype++) {
        const char *storage =
            dtype < sizeof storage_types / sizeof *storage_types ? storage_types[dtype] : NULL;
        if ((storage && text_is_among(global->name, storage)) ||
            (sluice_dtype_bits(dtype) >= 8 && text_is(global->name, sluice_dtype_name(dtype))))
            return dtype;
    }
    return text_is(global->name, "float4_e2m1fn_x2") ? SLUICE_FLOAT4_E2M1 : SLUICE_OTHER;
}

int torch_find_member(const struct torch_file *file, const char *name, struct text key,
                      struct member *member)
{
    char path[1024];
    snprintf(path, sizeof path, "%.*s%s%.*s", (int)file->folder.length, file->folder.start, name,
             QUOTED(key));
    const zip_int64_t index = zip_name_locate(file->archive->zip, path, 0);
    const int status = index < 0
                           ? -ENOENT
                           : error_in(path, archive_member(file->archive, (uint64_t)index, member));
    /* PyTorch can be told not to compute them. */
    if (!status && member->encoding.checksum == 0)
        member->encoding.kind = CHECKSUM_NONE;
    return status;
}

static bool read_count(const struct pickled *list, size_t index, uint64_t *count)
{
    const struct pickled *number = pickled_item(list, index, PICKLED_INTEGER);
    *count = (uint64_t)number->integer;
    return number->kind && number->integer >= 0;
}

static int read_dtype(const struct pickled *global, sluice_dtype *dtype)
{
    if (!global->kind)
        return FAIL(EBADMSG, "it has no dtype");
    *dtype = torch_dtype(global);
    return *dtype ? 0 : FAIL(ENOTSUP, "the library has no type for %.*s", QUOTED(global->name));
}

/* A storage is ("storage", type, key, device, number of elements). */
static int find_storage(const struct torch_file *file, const struct pickled *storage,
                        sluice_dtype *dtype, struct member *member)
{
    const struct pickled *id = storage->kind ? storage->arguments : storage;
    const struct pickled *key = pickled_item(id, 2, PICKLED_TEXT);
    uint64_t count, size;
    if (!key->kind || !read_count(id, 4, &count))
        return FAIL(EBADMSG, "it has no storage");
    int status = read_dtype(pickled_item(id, 1, PICKLED_GLOBAL), dtype);
    if (!status && (status = torch_find_member(file, "data/", key->text, member)) == -ENOENT)
        return FAIL(EBADMSG, "the archive lacks its storage, data/%.*s", QUOTED(key->text));
    if (!status && (__builtin_mul_overflow(count, sluice_dtype_bits(*dtype) / 8, &size) ||
                    size != member->encoding.size))
        return FAIL(EBADMSG,
                    "its storage, data/%.*s, has %" PRIu64 " bytes for %" PRIu64 " elements",
                    QUOTED(key->text), member->encoding.size, count);
    return status;
}

/* A tensor's place in its storage, in elements. */
struct view {
    uint64_t offset;
    unsigned ndim;
    uint64_t shape[SLUICE_MAX_DIMS], strides[SLUICE_MAX_DIMS];
};

static int read_view(const struct pickled *arguments, struct view *view)
{
    const struct pickled *shape = pickled_item(arguments, 2, PICKLED_LIST);
    const struct pickled *strides = pickled_item(arguments, 3, PICKLED_LIST);
    if (shape->count > SLUICE_MAX_DIMS)
        return FAIL(EFBIG, "the shape has more than %d dimensions", SLUICE_MAX_DIMS);
    view->ndim = (unsigned)shape->count;
    bool good =
        read_count(arguments, 1, &view->offset) && shape->kind && strides->count == view->ndim;
    for (unsigned i = 0; i < view->ndim && good; i++)
        good = read_count(shape, i, &view->shape[i]) && read_count(strides, i, &view->strides[i]);
    return good ? 0 : FAIL(EBADMSG, "it needs an offset, a shape and strides of whole numbers");
}

static bool is_dense(const struct view *view, bool fortran_order)
{
    uint64_t stride = 1;
    for (unsigned i = 0; i < view->ndim; i++) {
        const unsigned axis = fortran_order ? i : view->ndim - 1 - i;
        if (view->shape[axis] > 1 && view->strides[axis] != stride)
            return false;
        stride *= view->shape[axis];
    }
    return true;
}

/* Of a view that has elements. */
static bool lies_within(const struct view *view, uint64_t count)
{
    uint64_t last = view->offset, span;
    for (unsigned i = 0; i < view->ndim; i++)
        if (__builtin_mul_overflow(view->shape[i] - 1, view->strides[i], &span) ||
            __builtin_add_overflow(last, span, &last))
            return false;
    return last < count;
}

static int add_view(struct torch_file *file, const char *name, sluice_dtype dtype,
                    struct view *view, struct sluice_encoding storage)
{
    /* PyTorch's element of a type of 4 bits is a pair. */
    const bool pairs = sluice_dtype_bits(dtype) < 8;
    const uint64_t element = pairs ? 1 : sluice_dtype_bits(dtype) / 8;
    sluice_array array = {.name = name,
                          .dtype = dtype,
                          .ndim = view->ndim,
                          .shape = view->shape,
                          .descr = sluice_dtype_name(dtype),
                          .offset = storage.offset,
                          .size = element};
    if (!shape_scale(view->shape, view->ndim, &array.size))
        return FAIL(EFBIG, "the shape is larger than any file");
    if (array.size) {
        if (!lies_within(view, storage.size / element))
            return FAIL(EBADMSG, "it reaches past the end of its storage");
        array.offset += view->offset * element;
        if (storage.kind || storage.deflated_size)
            array.encoding = &storage;
    }
    const bool in_c_order = !array.size || is_dense(view, false);
    array.fortran_order = !in_c_order && is_dense(view, true);
    if (pairs && (!in_c_order || !view->ndim))
        return FAIL(ENOTSUP, "a tensor of 4-bit pairs must be contiguous, and have a dimension");
    if (pairs && view->shape[view->ndim - 1] > INT64_MAX / 8)
        return FAIL(EFBIG, "the shape is larger than any file");
    if (pairs)
        view->shape[view->ndim - 1] *= 2;
    for (unsigned i = 0; i < view->ndim; i++)
        view->strides[i] *= view->shape[i] > 1 ? element : 0;
    array.strides = in_c_order || array.fortran_order ? NULL : view->strides;

    if (json_object_get(file->names, name))
        return FAIL(ENOTSUP, "two tensors have this name, once their keys are joined by dots");
    if (json_object_set_new_nocheck(file->names, name, json_null()))
        return FAIL_MEMORY();
    return source_add(file->source, &array);
}

int torch_add_tensor(struct torch_file *file, const char *name, const struct pickled *arguments,
                     bool with_dtype)
{
    if (pickled_item(arguments, 6 + with_dtype, PICKLED_DICT)->count)
        return FAIL(ENOTSUP, "it is a lazy conjugate or negative: save it after resolve_conj() and "
                             "resolve_neg()");
    sluice_dtype dtype;
    struct member storage;
    struct view view;
    int status =
        find_storage(file, pickled_item(arguments, 0, PICKLED_PERSISTENT), &dtype, &storage);
    if (status ||
        (with_dtype && (status = read_dtype(pickled_item(arguments, 6, PICKLED_GLOBAL), &dtype))) ||
        (status = read_view(arguments, &view)))
        return status;
    return add_view(file, name, dtype, &view, storage.encoding);
}

int torch_add_storage(struct torch_file *file, const char *name, const struct pickled *value)
{
    sluice_dtype dtype;
    struct member storage;
    const int status = find_storage(file, value, &dtype, &storage);
    struct view all = {.ndim = 1, .strides = {1}};
    read_count(value->arguments, 4, &all.shape[0]);
    return status ? status : add_view(file, name, dtype, &all, storage.encoding);
}
