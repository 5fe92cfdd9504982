#include "common/shape.h"

#include "common/program.h"

#include <inttypes.h>

bool shape_scale(const struct shape *shape, uint64_t *size)
{
    for (unsigned i = 0; i < shape->dimensions; i++)
        if (__builtin_mul_overflow(*size, shape->extents[i], size) || *size > INT64_MAX)
            return false;
    return true;
}

char *shape_text(const struct shape *shape)
{
    char list[MAX_DIMENSIONS * sizeof ",18446744073709551615"] = "";
    size_t length = 0;
    for (unsigned i = 0; i < shape->dimensions; i++)
        length += (size_t)snprintf(list + length, sizeof list - length, "%s%" PRIu64, i ? "," : "",
                                   shape->extents[i]);
    return format_text("[%s]", list);
}
