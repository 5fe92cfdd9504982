/* JSON in files. Text that C is given holds a NUL as the two bytes 0xC0 0x80. */

#pragma once

#include "arrays/formats/input.h"

#include <jansson.h>

#define JSON_MAX_SIZE 100000000

/* A whole file, or a part of one, that holds an object. Of a repeated key the last counts, as in
 * safetensors and Python. */
int json_read_object(struct input *input, uint64_t offset, uint64_t size, const char *what,
                     json_t **object);

/* A new string for C, from bytes in which `nul` stands for a NUL. */
char *text_with_nuls(const char *bytes, size_t size, char nul);
/* A string to write. NULL if the text is not UTF-8. */
json_t *json_string_with_nuls(const char *text);
