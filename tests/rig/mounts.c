#include "tests/rig/mounts.h"

#include <linux/loop.h>
#include <sched.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/wait.h>

#include "tests/rig/programs.h"
#include "tests/support/support.h"

/* Covered with a private tmpfs, so that not even a mount point is left behind. */
#define SCRATCH "/dev/shm"
#define MOUNT_POINT FAULTFS_MOUNT
#define FUSE_MAGIC 0x65735546

static struct faultfs *controls;

void enter_private_namespace(void)
{
    if (unshare(CLONE_NEWNS) || mount("none", "/", "none", MS_REC | MS_PRIVATE, NULL) ||
        mount("tmpfs", SCRATCH, "tmpfs", 0, NULL))
        cr_skip_test("cannot mount in a private namespace: %s", strerror(errno));
    ASSERT_EQ(mkdir(MOUNT_POINT, 0777), 0);
}

static void mount_for_test(const char *source, const char *type, const char *options)
{
    if (mount(source, MOUNT_POINT, type, 0, options))
        cr_skip_test("cannot mount %s: %s", type, strerror(errno));
    setenv("SLUICE_TEST_DIR", MOUNT_POINT, 1);
}

const char *attach_loop_device(size_t size, unsigned sector_size)
{
    static char path[32];
    const int control = open("/dev/loop-control", O_RDWR | O_CLOEXEC);
    if (control < 0)
        cr_skip_test("cannot open /dev/loop-control: %s", strerror(errno));
    const int image = memfd_create("image", MFD_CLOEXEC);
    ASSERT_EQ(ftruncate(image, (off_t)size), 0);
    const struct loop_config config = {
        .fd = (unsigned)image, .block_size = sector_size, .info.lo_flags = LO_FLAGS_AUTOCLEAR};
    for (;;) {
        snprintf(path, sizeof path, "/dev/loop%d", ioctl(control, LOOP_CTL_GET_FREE));
        /* It stays open, which keeps the device until the test ends. */
        const int device = open(path, O_RDWR | O_CLOEXEC);
        if (device >= 0 && ioctl(device, LOOP_CONFIGURE, &config) == 0)
            break;
        if (errno != EBUSY) /* Busy means that another process took it first. */
            cr_skip_test("cannot set up %s: %s", path, strerror(errno));
        close(device);
    }
    close(image);
    close(control);
    return path;
}

static void make_and_mount(const char *type, unsigned sector_size, const char *option)
{
    enter_private_namespace();
    const size_t size = !strcmp(type, "ext4") ? 64 * MIB : 304 * MIB;
    const char *device = attach_loop_device(size, sector_size);
    char tool[32];
    snprintf(tool, sizeof tool, "mkfs.%s", type);
    const pid_t mkfs = start_program((const char *[]){tool, "-q", device, option, NULL}, -1);
    if (mkfs < 0)
        cr_skip_test("%s is not installed", tool);
    assert_exits_cleanly(mkfs);
    mount_for_test(device, type, NULL);
}

void mount_disk(const char *type, unsigned sector_size)
{
    make_and_mount(type, sector_size, !strcmp(type, "ext4") ? "-b4096" : NULL);
}

void mount_xfs(size_t block_size)
{
    char option[32];
    snprintf(option, sizeof option, "-bsize=%zu", block_size);
    make_and_mount("xfs", 512, option);
}

void mount_tmpfs(size_t size)
{
    char options[32];
    snprintf(options, sizeof options, "size=%zu", size);
    enter_private_namespace();
    mount_for_test("tmpfs", "tmpfs", options);
}

void mount_overlay(void)
{
    mount_disk("ext4", 512);
    ASSERT_EQ(mkdir(MOUNT_POINT "/lower", 0777), 0);
    ASSERT_EQ(mkdir(MOUNT_POINT "/upper", 0777), 0);
    ASSERT_EQ(mkdir(MOUNT_POINT "/work", 0777), 0);
    mount_for_test("overlay", "overlay",
                   "lowerdir=" MOUNT_POINT "/lower,upperdir=" MOUNT_POINT
                   "/upper,workdir=" MOUNT_POINT "/work");
}

/* Lets a test that has failed exit. */
static void end_stall(void)
{
    controls->stall = false;
    controls->stall_close = false;
}

/* Gives the controls. */
static void *mount_fuse(const char *program, size_t size)
{
    if (access("/dev/fuse", R_OK | W_OK))
        cr_skip_test("cannot use /dev/fuse: %s", strerror(errno));
    enter_private_namespace();
    ASSERT_EQ(mkdir(FAULTFS_BACKING, 0777), 0);
    const int fd = open(FAULTFS_CONTROLS, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    ASSERT_EQ(ftruncate(fd, (off_t)size), 0);
    void *shared = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    cr_assert_neq(shared, MAP_FAILED);
    close(fd);

    const pid_t server = start_program((const char *[]){program, NULL}, -1);
    cr_assert_gt(server, 0);
    for (struct statfs status; statfs(MOUNT_POINT, &status) || status.f_type != FUSE_MAGIC;) {
        if (waitpid(server, NULL, WNOHANG))
            cr_skip_test("cannot mount a FUSE file system");
        usleep(1000);
    }
    setenv("SLUICE_TEST_DIR", MOUNT_POINT, 1);
    return shared;
}

struct faultfs *mount_faultfs(void)
{
    controls = mount_fuse(PROGRAMS "test-faultfs", sizeof *controls);
    atexit(end_stall);
    return controls;
}

struct nodesfs *mount_nodesfs(void)
{
    return mount_fuse(PROGRAMS "test-nodesfs", sizeof(struct nodesfs));
}
