/* A stand-in for libhiprtc. The code that it builds is the text of its first option. */

#include <stdio.h>
#include <string.h>

#pragma GCC diagnostic ignored "-Wmissing-prototypes"
#pragma GCC diagnostic ignored "-Wunused-parameter"

#define COMPILATION_FAILED 6

static char code[64];

int hiprtcCreateProgram(void **program, const char *source)
{
    *program = code;
    return strstr(source, "sluice_copy") ? 0 : COMPILATION_FAILED;
}

int hiprtcCompileProgram(void *program, int count, const char **options)
{
    snprintf(code, sizeof code, "%s", options[0]);
    return 0;
}

int hiprtcGetCodeSize(void *program, size_t *size)
{
    *size = sizeof code;
    return 0;
}

int hiprtcGetCode(void *program, char *to)
{
    memcpy(to, code, sizeof code);
    return 0;
}

int hiprtcGetProgramLogSize(void)
{
    return COMPILATION_FAILED;
}

int hiprtcGetProgramLog(void)
{
    return COMPILATION_FAILED;
}

int hiprtcDestroyProgram(void)
{
    return 0;
}
