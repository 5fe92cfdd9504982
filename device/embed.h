/* Puts a file into the program at build time. */

#pragma once

/* Defines `const char name[]` as the bytes of the file at `path`, and a final zero. */
// NOLINTBEGIN(bugprone-macro-parentheses): `name` is a declarator.
#define EMBED_FILE(name, path)                                                                     \
    __asm__(".pushsection .rodata\n"                                                               \
            ".balign 16\n"                                                                         \
            ".globl " #name "\n"                                                                   \
            ".hidden " #name "\n" #name ":\n"                                                      \
            ".incbin \"" path "\"\n"                                                               \
            ".byte 0\n"                                                                            \
            ".popsection");                                                                        \
    extern const char name[] __attribute__((visibility("hidden")))
// NOLINTEND(bugprone-macro-parentheses)
