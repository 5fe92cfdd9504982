/* How much of the I/O hides behind compute.
 *
 * A stream's own timeline cannot tell, because read-ahead happens before the stream reaches the
 * read. So the same files run three ways: loading alone, computing alone, and both. The time that
 * "both" saves over the other two in sequence is the I/O that was hidden. */

#pragma once

#include "loader/pipeline.h"

#include <stdio.h>

/* Times passes over the first of the samples, and prints the result. */
void overlap_report(FILE *out, struct pipeline *pipeline, struct sample **samples, size_t count);
