/* A run as a table, as JSON and as a chart. */

#pragma once

#include <stdio.h>

#include "tools/bench/result.h"

/* The table is printed as the run goes. */
void table_begin(const struct bench *bench, FILE *out);
void table_row(const struct row_result *result, FILE *out);
void table_end(const struct bench *bench, FILE *out);

json_t *report_as_json(const struct bench *bench);

/* An SVG with one bar for each ratio that has a target. */
void report_chart(const struct bench *bench, FILE *out);
