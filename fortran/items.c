/* What a restore or a listing gave back, one item at a time. */

#include "binding.h"

int64_t sluice_fortran_origin(const sluice_checkpoint_info *info, const char **path)
{
    *path = info->path;
    return (int64_t)info->step;
}

size_t sluice_fortran_count(const sluice_checkpoint_info *info, enum fortran_list list)
{
    return list == FORTRAN_ARRAYS   ? info->array_count
           : list == FORTRAN_VALUES ? info->value_count
                                    : info->skipped_count;
}

struct fortran_item sluice_fortran_item(const sluice_checkpoint_info *info, enum fortran_list list,
                                        size_t index)
{
    if (list == FORTRAN_ARRAYS) {
        const sluice_array *array = &info->arrays[index];
        return (struct fortran_item){.name = array->name,
                                     .text = sluice_dtype_name(array->dtype),
                                     .shape = array->shape,
                                     .size = array->ndim,
                                     .flags = {array->fortran_order || array->ndim < 2}};
    }
    if (list == FORTRAN_VALUES) {
        const sluice_value *value = &info->values[index];
        return (struct fortran_item){.name = value->name,
                                     .kind = (int)value->kind,
                                     .integer = value->integer,
                                     .real = value->real,
                                     .text = value->kind == SLUICE_TEXT ? value->text : ""};
    }
    return (struct fortran_item){.text = info->skipped[index]};
}

struct fortran_item sluice_fortran_step(const sluice_checkpoint_step *steps, size_t index)
{
    const sluice_checkpoint_step *step = &steps[index];
    return (struct fortran_item){.integer = (int64_t)step->step,
                                 .text = step->path,
                                 .size = (int64_t)step->size,
                                 .flags = {step->is_protected, step->is_abandoned}};
}
