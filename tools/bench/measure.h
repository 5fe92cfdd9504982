/* Measuring one row. */

#pragma once

#include "tools/bench/arena.h"

/* Runs `result->row` in a process of its own, and fills in the rest of `result`. */
void measure_row(struct bench *bench, struct row_result *result);

/* The rows that are not races. Each runs after the warm-up, and adds its own figure. */
bool measure_idle(struct arena *arena, struct problem *problem);
bool measure_queue_memory(struct arena *arena, struct problem *problem);

/* Turns the samples into scores, ratios and memory bounds. */
void score_row(struct arena *arena);
