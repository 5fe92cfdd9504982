/* Prints which hipFile answers: the one that it links, and each that it is told to open. It has an
 * RPATH to other_copy.c's. */

#include <dlfcn.h>
#include <stdio.h>

#include <hipfile.h>

int main(int argc, char **argv)
{
    puts(hipFileGetOpErrorString(hipFileSuccess));
    for (int i = 1; i < argc; i++) {
        void *library = dlopen(argv[i], RTLD_NOW);
        __typeof__(hipFileGetOpErrorString) *words =
            library ? dlsym(library, "hipFileGetOpErrorString") : NULL;
        puts(words ? words(hipFileSuccess) : "missing");
    }
    return 0;
}
