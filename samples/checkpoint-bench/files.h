/* What is done to the files around the ways' own work. */

#pragma once

/* The file of a way other than Sluice's. The text lasts until the next call. */
const char *files_path(const char *directory);

/* Collective. Flushes that file, which is closed, and its name. */
void files_make_durable(const char *directory);

/* Collective. These two act on every file in the directory that is not hidden. */
void files_evict(const char *directory);
void files_remove(const char *directory);

/* With all that is in it. */
void files_remove_directory(const char *directory);
