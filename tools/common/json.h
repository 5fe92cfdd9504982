/* What the command's reports need beyond Jansson. */

#pragma once

#include <jansson.h>
#include <stdio.h>

#include "tools/common/problem.h"

/* A byte that is not part of valid UTF-8 becomes U+FFFD. NULL and "" become null. */
json_t *json_from_text(const char *text);
/* A whole number becomes an integer, and what is not finite becomes null. */
json_t *json_from_number(double number);

/* Takes the reference. NULL is a document that there was no memory for. */
bool json_print(json_t *document, FILE *out, struct problem *problem);
