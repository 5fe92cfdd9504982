/* What every place has to pass: a short run of the model test, with the same seeds. */

#pragma once

#include "tests/model/model.h"
#include "tests/support/support.h"

static inline hipFileExtInfo_t assert_same_bytes_on(const char *block_device, unsigned threads)
{
    const struct model_options options = {.directory = test_directory(),
                                          .block_device = block_device,
                                          .seed = 1,
                                          .operations = 500,
                                          .round_length = 250 / threads,
                                          .threads = threads};
    const struct model_summary summary = model_run(&options);
    cr_assert_gt(summary.bytes, MIB);
    return summary.info;
}

static inline hipFileExtInfo_t assert_same_bytes_here(void)
{
    return assert_same_bytes_on(NULL, 2);
}
