/* Writes that are lost as the process or the driver ends, when no result can tell of it. */

#pragma once

#include "runtime/transfer/transfer.h"

/* Names a write or a flush on standard error, once for each file. Any thread may. */
void lost_write(const struct transfer *transfer, const char *cause);

#define LOST_BUFFER "its buffer was on the stack when the program exited"
#define LOST_PATIENCE "exit or the last Close gave up on it after HIPFILE_EXIT_WAIT_MS"
