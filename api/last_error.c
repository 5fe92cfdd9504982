/* AMD's library links the HIP runtime, and its Python binding relies on that: it calls
 * hipPeekAtLastError and links only libhipfile. This library links no runtime, so it passes that
 * one call on. */

#include <dlfcn.h>
#include <hipfile.h>
#include <stdatomic.h>

#include "device/device.h"

HIPFILE_API hipError_t hipPeekAtLastError(void)
{
    /* What the caller would have had without this library. */
    static _Atomic(void *) found;
    __typeof__(hipPeekAtLastError) *next = found;
    if (!next && !(next = dlsym(RTLD_NEXT, "hipPeekAtLastError")))
        dlerror();
    found = (void *)next;
    return next ? next() : device_peek_last_error();
}
