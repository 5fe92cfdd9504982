/* Keeps the files in flight under the process's limit on open descriptors. */

#pragma once

#include "loader/options.h"

/* Lowers the batch size, and then the number of streams, until they fit, and says so. Call it once
 * the driver is open and has its own descriptors. */
void fit_descriptor_limit(struct options *options);
