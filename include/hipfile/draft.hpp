// A new file that gets its name only once it is whole.

#ifndef HIPFILE_DRAFT_HPP
#define HIPFILE_DRAFT_HPP

#include <cerrno>
#include <cstdio>
#include <fcntl.h>
#include <functional>
#include <mutex>
#include <string>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

namespace hipfile
{
namespace detail
{

inline int open_at(int directory, const std::string &path, int flags, mode_t mode = 0) noexcept
{
    int fd;
    do
        fd = ::openat(directory, path.c_str(), flags | O_CLOEXEC, mode);
    while (fd < 0 && errno == EINTR);
    return fd;
}

// Until then it has no name or, where the file system lacks O_TMPFILE, a hidden one. It is locked,
// so the next draft of that path can tell what a killed process left, and removes it. Failures
// leave their cause in errno.
class Draft
{
public:
    Draft() noexcept = default;
    Draft(const Draft &) = delete;
    Draft &operator=(const Draft &) = delete;
    ~Draft()
    {
        // A forked child must not take the parent's file away.
        if (!hidden_.empty() && maker_ == ::getpid())
            ::unlinkat(directory_, hidden_.c_str(), 0);
        if (directory_ >= 0)
            ::close(directory_);
    }

    // Gives the descriptor, which the caller closes after this object is gone.
    int open(const std::string &path, int flags, mode_t mode, bool inherit_mode)
    {
        const std::size_t name_at = path.rfind('/') + 1;
        name_ = path.substr(name_at);
        exclusive_ = flags & O_EXCL;
        flags &= ~(O_CREAT | O_EXCL | O_TRUNC);

        struct stat old;
        const bool replaces = ::stat(path.c_str(), &old) == 0;
        if (!replaces && (errno != ENOENT || name_.empty()))
            return -1;
        // A device such as /dev/null must not become a plain file.
        if (replaces && (exclusive_ || !S_ISREG(old.st_mode))) {
            errno = S_ISDIR(old.st_mode) ? EISDIR : EEXIST;
            return -1;
        }
        // A rename would replace what its owner has protected from writing.
        struct stat own;
        if (replaces && ::lstat(path.c_str(), &own) == 0 && !S_ISLNK(own.st_mode) &&
            ::faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) != 0)
            return -1;
        if (replaces && inherit_mode)
            mode = old.st_mode & 0777;

        directory_ = open_at(AT_FDCWD, path.substr(0, name_at) + ".", O_RDONLY | O_DIRECTORY);
        if (directory_ < 0 || !(open_unnamed(flags, mode) || open_hidden(flags, mode)))
            return -1;
        if (replaces)
            inherit(path, old, inherit_mode);
        return fd_;
    }

    bool publish()
    {
        const std::lock_guard<std::mutex> guard(publishing_);
        if (!published_) {
            const auto link = [&](const std::string &name) {
                return ::linkat(AT_FDCWD, proc_path().c_str(), directory_, name.c_str(),
                                AT_SYMLINK_FOLLOW) == 0;
            };
            if ((hidden_.empty() && !take_hidden_name(link)) || !rename())
                return false;
            published_ = true;
            hidden_.clear();
            ::flock(fd_, LOCK_UN);
        }
        // Some file systems cannot flush a directory.
        return ::fsync(directory_) == 0 || errno == EINVAL;
    }

private:
    std::string proc_path() const
    {
        return "/proc/thread-self/fd/" + std::to_string(fd_);
    }

    bool open_unnamed(int flags, mode_t mode)
    {
        if (::access("/proc/thread-self/fd", X_OK) == 0)
            fd_ = open_at(directory_, ".", flags | O_TMPFILE, mode);
        if (fd_ >= 0)
            ::flock(fd_, LOCK_EX | LOCK_NB);
        return fd_ >= 0;
    }

    bool open_hidden(int flags, mode_t mode)
    {
        return take_hidden_name([&](const std::string &name) {
            fd_ = open_at(directory_, name, flags | O_CREAT | O_EXCL, mode);
            if (fd_ < 0) {
                // O_DIRECT is refused only once the file is made.
                if (errno == EINVAL && ::unlinkat(directory_, name.c_str(), 0) != 0)
                    errno = EINVAL;
                return false;
            }
            // Until it is locked, another draft may take it for a leftover.
            const bool held = ::flock(fd_, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
            if (held && is_named(fd_, name))
                return true;
            ::close(fd_);
            errno = EEXIST;
            return false;
        });
    }

    template <class Take> bool take_hidden_name(Take take)
    {
        const std::string stem = ".hipfile-" + std::to_string(std::hash<std::string>()(name_));
        for (int number = 0; number < 1000; number++) {
            std::string name = stem + "-" + std::to_string(number) + ".partial";
            remove_if_left_over(name);
            if (take(name)) {
                hidden_ = std::move(name);
                return true;
            }
            if (errno != EEXIST)
                break;
        }
        return false;
    }

    void remove_if_left_over(const std::string &name) const
    {
        const int fd = open_at(directory_, name, O_WRONLY | O_NOFOLLOW | O_NONBLOCK);
        if (fd < 0)
            return;
        if (::flock(fd, LOCK_EX | LOCK_NB) == 0 && is_named(fd, name))
            ::unlinkat(directory_, name.c_str(), 0);
        ::close(fd);
    }

    bool is_named(int fd, const std::string &name) const noexcept
    {
        struct stat one, other;
        return ::fstat(fd, &one) == 0 &&
               ::fstatat(directory_, name.c_str(), &other, AT_SYMLINK_NOFOLLOW) == 0 &&
               one.st_ino == other.st_ino;
    }

    // Only root may give a file away, and only a member may choose its group. Rights that were
    // meant for one group must not pass to another.
    void inherit(const std::string &path, const struct stat &old, bool with_mode) const noexcept
    {
        const bool same_group = ::fchown(fd_, old.st_uid, old.st_gid) == 0 ||
                                ::fchown(fd_, static_cast<uid_t>(-1), old.st_gid) == 0;
        if (!with_mode)
            return;
        // With an access list, the group's bits are only the most that the list may grant.
        const char *const key = "system.posix_acl_access";
        char list[4096];
        const ssize_t size = ::getxattr(path.c_str(), key, list, sizeof list);
        if (size > 0)
            ::fsetxattr(fd_, key, list, static_cast<std::size_t>(size), 0);
        else
            ::fremovexattr(fd_, key);
        ::fchmod(fd_, old.st_mode & (same_group ? 0777 : 0707 | (old.st_mode & 07) << 3));
    }

    bool rename() const noexcept
    {
        if (!exclusive_)
            return ::renameat(directory_, hidden_.c_str(), directory_, name_.c_str()) == 0;
        // NFS has no RENAME_NOREPLACE, but a link never replaces either.
        if (::linkat(directory_, hidden_.c_str(), directory_, name_.c_str(), 0) != 0)
            return false;
        ::unlinkat(directory_, hidden_.c_str(), 0);
        return true;
    }

    std::mutex publishing_;
    int directory_ = -1;
    int fd_ = -1;
    std::string name_;
    std::string hidden_; // Empty while it has no such name.
    bool exclusive_ = false;
    bool published_ = false;
    pid_t maker_ = ::getpid();
};

} // namespace detail
} // namespace hipfile

#endif
