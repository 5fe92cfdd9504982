/* The order of this process's saves to one file, however its path is spelled: the one that was
 * called last is the one that stays, and opening the file waits for them. */

#pragma once

#include "arrays/support/error.h"

struct save_turn;

int save_turn_take(const char *directory, const char *name, struct save_turn **taken);
/* False if a later save has been published. Otherwise no other can be, until the next call. */
bool save_turn_begin_publishing(struct save_turn *turn);
void save_turn_end_publishing(struct save_turn *turn, bool published);
/* NULL is allowed. */
void save_turn_end(struct save_turn *turn);

/* Waits for the saves so far to the file at `path`, or below that directory, or beside that index.
 */
void saves_await(const char *path);
