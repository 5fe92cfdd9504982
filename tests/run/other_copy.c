/* Plays the libhipfile that a framework brings along. */

#include <hipfile.h>

const char *hipFileGetOpErrorString(hipFileOpError_t status)
{
    (void)status;
    return "other";
}
