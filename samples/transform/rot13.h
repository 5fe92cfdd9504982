#pragma once

#include <hip/hip_runtime_api.h>
#include <stddef.h>

// Rotates the ASCII letters of `text`, in device memory, by 13 places. Doing it twice undoes it.
extern "C" void launch_rot13(char *text, size_t size, hipStream_t stream);
