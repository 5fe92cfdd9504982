/* Writes indented JSON. `key` is NULL for the outermost value and inside arrays. */

#pragma once

#include <stdbool.h>
#include <stdio.h>

struct json {
    FILE *out;
    unsigned depth;
    bool after_value;
};

/* `bracket` is '{' or '[' to open, and its partner to close. */
void json_open(struct json *json, const char *key, char bracket);
void json_close(struct json *json, char bracket);

/* A byte that is not part of valid UTF-8 becomes U+FFFD. NULL and "" become null. */
void json_text(struct json *json, const char *key, const char *text);
/* What is not finite becomes null. */
void json_number(struct json *json, const char *key, double number);
void json_bool(struct json *json, const char *key, bool value);

/* The length of the UTF-8 character that starts `text`, or 0 if that is not a valid one. */
size_t utf8_length(const char *text);
