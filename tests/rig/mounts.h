/* Real file systems for one test. They are mounted in a namespace of the calling thread and what it
 * starts, so they vanish with the test. Without the privilege or the tool, the test is skipped.
 *
 * Each mount_ function makes the new file system the test_directory(), and is for one call a test.
 */

#pragma once

#include <stddef.h>

#include "tests/rig/nodesfs.h"

void enter_private_namespace(void);

/* The path of a new block device of zeros. */
const char *attach_loop_device(size_t size, unsigned sector_size);

/* `type` is ext4, xfs or btrfs. Each is made as small as it can be. */
void mount_disk(const char *type, unsigned sector_size);
/* Blocks larger than a page need Linux 6.12. */
void mount_xfs(size_t block_size);
void mount_tmpfs(size_t size);
void mount_overlay(void);
struct faultfs *mount_faultfs(void);
struct nodesfs *mount_nodesfs(void);
