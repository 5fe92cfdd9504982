/* A stand-in for a GPU's runtime. It is libhipcpu, which it links, with the one symbol hidden that
 * gives that away: this definition comes first, and resolves to NULL. */

#include <stddef.h>

typedef void call(void);

__attribute__((used)) static call *nothing(void)
{
    return NULL;
}

void hipcpuLaunch(void) __attribute__((ifunc("nothing")));
