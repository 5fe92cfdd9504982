/* Fixtures for tests that go through the public API. A fixture that cannot do its job fails the
 * test. Each test is a process of its own, so it may call setenv before its first HIP call. */

#pragma once

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/util.h"
#include "tests/support/buffers.h"
#include "tests/support/check.h"
#include "tests/support/fake_file.h"
#include "tests/support/files.h"
#include "tests/support/paths.h"
#include "tests/support/process.h"
#include "tests/support/streams.h"
