// Files that get their name only once they are whole.

#include "fixtures.hpp"

#include <dirent.h>
#include <seccomp.h>
#include <sys/wait.h>
#include <sys/xattr.h>

namespace
{

// A directory with the file "out", which holds "old".
struct Folder {
    Folder()
    {
        cr_assert(mkdtemp(path.data()));
        out = path + "/out";
        File::create(out, 0640).write({"old", 3});
    }
    Folder(const Folder &) = delete;
    ~Folder()
    {
        for (const std::string &name : names())
            unlink((path + "/" + name).c_str());
        rmdir(path.c_str());
    }

    std::vector<std::string> names() const
    {
        std::vector<std::string> found;
        DIR *listing = opendir(path.c_str());
        while (const dirent *entry = readdir(listing)) {
            if (entry->d_name != std::string(".") && entry->d_name != std::string(".."))
                found.emplace_back(entry->d_name);
        }
        closedir(listing);
        return found;
    }
    bool holds_only(const std::string &bytes) const
    {
        return names().size() == 1 && bytes_at(out) == bytes;
    }

    std::string path = test_directory() + std::string("/sluice-cpp-XXXXXX");
    std::string out;
};

void refuse_unnamed_files()
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    const scmp_arg_cmp unnamed{2, SCMP_CMP_MASKED_EQ, O_TMPFILE, O_TMPFILE};
    ASSERT_EQ(seccomp_rule_add(filter, SCMP_ACT_ERRNO(EOPNOTSUPP), SCMP_SYS(openat), 1, unnamed),
              0);
    if (seccomp_load(filter) != 0)
        cr_skip_test("seccomp is not allowed here");
    seccomp_release(filter);
}

void with_and_without_unnamed_files(void (*body)(const Folder &))
{
    umask(022);
    body(Folder());
    refuse_unnamed_files();
    note_case("without O_TMPFILE");
    body(Folder());
}

struct stat status_of(const std::string &path)
{
    struct stat status;
    ASSERT_EQ(lstat(path.c_str(), &status), 0);
    return status;
}

} // namespace

Test(draft, replaces_the_file_only_when_published)
{
    with_and_without_unnamed_files([](const Folder &folder) {
        File::draft(folder.out).write({"lost", 4});
        cr_assert(folder.holds_only("old"));

        const File file = File::draft(folder.out);
        const Buffer buffer = on_device("new!");
        Stream stream;
        stream.call([] { linger(); });
        stream.write(file, buffer);
        cr_assert(bytes_at(folder.out) == "old");
        file.publish();
        file.publish();
        cr_assert(folder.holds_only("new!"));
        ASSERT_THROWS(File(folder.out).publish(), hipFileInvalidValue, "not a draft");
    });
}

Test(draft, is_not_published_after_a_failure_or_before_a_batch_has_answered)
{
    const Folder folder;
    const File file = File::draft(folder.out);
    const Buffer buffer = on_device("....");
    Stream stream;
    stream.read_exact(File(folder.out), buffer);
    stream.write(file, buffer);
    std::error_code error;
    file.publish(error);
    cr_assert(error.value() == ENODATA && bytes_at(folder.out) == "old");

    Batch batch(1);
    batch.submit({Request::write(file, {"good", 4})});
    ASSERT_THROWS(file.publish(), std::errc::device_or_resource_busy, "Batch");
    cr_assert(!batch.wait().at(0).error);
    file.publish();
    cr_assert(folder.holds_only("good"));
}

Test(draft, keeps_the_owner_and_the_mode_unless_given_one)
{
    with_and_without_unnamed_files([](const Folder &folder) {
        const uid_t owner = chown(folder.out.c_str(), 12345, 54321) == 0 ? 12345 : getuid();
        ASSERT_EQ(chmod(folder.out.c_str(), 0660), 0);
        File::draft(folder.out).publish();
        ASSERT_EQ(status_of(folder.out).st_mode & 07777, 0660);
        ASSERT_EQ(status_of(folder.out).st_uid, owner);
        File::draft(folder.out, 0600).publish();
        ASSERT_EQ(status_of(folder.out).st_mode & 07777, 0600);
    });
}

Test(draft, keeps_an_access_list)
{
    const Folder folder;
    // Version 2: the owner and the user 12345 may read and write, and the group and others nothing.
    const std::uint32_t nobody = UINT32_MAX, list[] = {2,      0x60001, nobody, 0x60002, 12345, 4,
                                                       nobody, 0x60010, nobody, 0x20,    nobody};
    const char *const key = "system.posix_acl_access";
    if (setxattr(folder.out.c_str(), key, list, sizeof list, 0) != 0)
        cr_skip_test("this file system has no access lists");
    File::draft(folder.out).publish();
    ASSERT_EQ(getxattr(folder.out.c_str(), key, nullptr, 0), sizeof list);
}

Test(draft, spares_a_file_that_is_protected_from_writing)
{
    const Folder folder;
    cr_assert(chmod(folder.path.c_str(), 0777) == 0 && chmod(folder.out.c_str(), 0444) == 0);
    const bool root = geteuid() == 0;
    if (root && seteuid(12345) != 0)
        cr_skip_test("there is no other user to become");
    std::error_code error;
    File::draft(folder.out, error);
    cr_assert((!root || seteuid(0) == 0) && error == std::errc::permission_denied);
}

Test(draft, replaces_a_link_and_nothing_that_is_not_a_plain_file)
{
    const Folder folder;
    const std::string link = folder.path + "/link", fifo = folder.path + "/fifo";
    cr_assert(symlink("out", link.c_str()) == 0 && mkfifo(fifo.c_str(), 0600) == 0);
    File::draft(link).publish();
    cr_assert(S_ISREG(status_of(link).st_mode) && bytes_at(folder.out) == "old");
    ASSERT_THROWS(File::draft(fifo), std::errc::file_exists, "/fifo");
    ASSERT_THROWS(File::draft(folder.path), std::errc::is_a_directory, "");
    ASSERT_THROWS(File::draft(folder.path + "/no/such"), std::errc::no_such_file_or_directory, "");
    ASSERT_THROWS(File::draft(""), std::errc::no_such_file_or_directory, "");
}

Test(draft, an_exclusive_one_spares_a_file_that_came_meanwhile)
{
    with_and_without_unnamed_files([](const Folder &folder) {
        ASSERT_THROWS(File::draft(folder.out, O_EXCL), std::errc::file_exists, "cannot open");
        unlink(folder.out.c_str());
        {
            const File slow = File::draft(folder.out, O_EXCL),
                       quick = File::draft(folder.out, O_EXCL);
            quick.write({"first", 5});
            quick.publish();
            ASSERT_THROWS(slow.publish(), std::errc::file_exists, "cannot publish");
        }
        cr_assert(folder.holds_only("first"));
    });
}

Test(draft, removes_what_a_killed_process_left_and_spares_a_live_one)
{
    refuse_unnamed_files();
    const Folder folder;
    const File live = File::draft(folder.out);
    const pid_t child = fork();
    if (child == 0)
        _exit((new hipfile::detail::Draft)->open(folder.out, O_RDWR, 0600, false) < 0);
    int status = -1;
    cr_assert(waitpid(child, &status, 0) == child && status == 0);
    ASSERT_EQ(folder.names().size(), 3);

    File::draft(folder.out).publish();
    ASSERT_EQ(folder.names().size(), 2);
    live.write({"live", 4});
    live.publish();
    cr_assert(folder.holds_only("live"));
}
