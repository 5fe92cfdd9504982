// A registered file, and synchronous I/O on it.

#ifndef HIPFILE_FILE_HPP
#define HIPFILE_FILE_HPP

#include <hipfile/draft.hpp>
#include <hipfile/error.hpp>
#include <hipfile/failures.hpp>
#include <hipfile/future.hpp>
#include <hipfile/span.hpp>

#include <algorithm>
#include <cstdint>
#include <fcntl.h>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <type_traits>
#include <unistd.h>
#include <vector>

namespace hipfile
{
namespace detail
{

class Flush;

// The stream operations that write to a file, for a flush to wait for.
class StreamWrites
{
public:
    void add(const std::shared_ptr<Operation> &operation)
    {
        const std::lock_guard<std::mutex> guard(lock_);
        if (operations_.size() == operations_.capacity()) {
            const auto gone = [](const auto &other) { return other.expired(); };
            operations_.erase(std::remove_if(operations_.begin(), operations_.end(), gone),
                              operations_.end());
            operations_.reserve(2 * operations_.size());
        }
        operations_.emplace_back(operation);
    }
    void wait()
    {
        std::unique_lock<std::mutex> guard(lock_);
        const auto so_far = operations_;
        guard.unlock();
        for (const auto &each : so_far) {
            if (const auto operation = each.lock())
                operation->wait();
        }
    }

private:
    std::mutex lock_;
    std::vector<std::weak_ptr<Operation>> operations_; // Under `lock_`.
};

struct OpenFile {
    OpenFile() = default;
    OpenFile(const OpenFile &) = delete;
    OpenFile &operator=(const OpenFile &) = delete;
    // The library keeps a descriptor of its own for I/O that is still in flight.
    ~OpenFile()
    {
        hipFileHandleDeregister(handle);
        draft.reset();
        // A network file system may only now learn that a write was lost.
        if (owns_fd && ::close(fd) != 0 && errno != EINTR) {
            const std::error_code code(errno, std::system_category());
            Unreported::add_now(
                [&] { return Failure(code, "cannot close " + name + ": " + code.message()); });
        }
    }

    hipFileHandle_t handle = nullptr;
    int fd = -1;
    bool owns_fd = false;
    std::string name;
    std::optional<Draft> draft;
    StreamWrites stream_writes;
    // Each write in a Batch has a share of it, until its result is taken.
    const std::shared_ptr<const void> batch_writes = std::make_shared<char>();
};

// The flags of open(2) and the permissions that a new file is asked to have.
struct Creation {
    static constexpr int no_mode = -1;

    // Both are an int. Every useful mode has S_IRUSR, which as a flag is O_NOCTTY and means nothing
    // to a file.
    static Creation from(int flags_or_mode) noexcept
    {
        const bool is_mode = (flags_or_mode & S_IRUSR) && !(flags_or_mode & ~0777);
        return is_mode ? Creation{0, flags_or_mode} : Creation{flags_or_mode, no_mode};
    }

    bool check(const std::string &path, OnError errors) const
    {
        const bool mixed = (flags & S_IRUSR) || (mode != no_mode && (mode & ~07777));
        if (mixed)
            errors.fail(hipFileInvalidValue,
                        "cannot create " + path +
                            ": give the flags, without O_NOCTTY, and then the mode");
        return !mixed;
    }
    int open_flags() const noexcept
    {
        return flags | ((flags & O_ACCMODE) == O_WRONLY ? 0 : O_RDWR);
    }
    mode_t open_mode() const noexcept
    {
        return mode == no_mode ? 0666 : static_cast<mode_t>(mode);
    }

    int flags;
    int mode;
};

// A template keeps a last argument of {} for OnError.
template <class Mode> using IfMode = std::enable_if_t<std::is_integral_v<Mode>, int>;

} // namespace detail

class File
{
public:
    File() noexcept = default;
    File(File &&) noexcept = default;
    File &operator=(File &&) noexcept = default;

    // `flags` are those of open(2). O_DIRECT is optional and asks for no alignment.
    explicit File(const std::string &path, int flags = O_RDONLY, OnError errors = {})
    {
        open(path, flags, errors, [&](detail::OpenFile &) { return open_path(path, flags, 0666); });
    }

    // An empty file to write and read. One that is there is emptied now; draft() spares it.
    static File create(const std::string &path, OnError errors = {})
    {
        return create(path, 0, errors);
    }
    // The same, with a mode such as 0600, or more of open(2)'s flags such as O_DIRECT, or both.
    static File create(const std::string &path, int flags_or_mode, OnError errors = {})
    {
        return make_in_place(path, detail::Creation::from(flags_or_mode), errors);
    }
    template <class Mode, detail::IfMode<Mode> = 0>
    static File create(const std::string &path, int flags, Mode mode, OnError errors = {})
    {
        return make_in_place(path, {flags, static_cast<int>(mode)}, errors);
    }

    // As create(), but `path` is untouched until publish(), and for good if that is never called.
    static File draft(const std::string &path, OnError errors = {})
    {
        return draft(path, 0, errors);
    }
    static File draft(const std::string &path, int flags_or_mode, OnError errors = {})
    {
        return make_draft(path, detail::Creation::from(flags_or_mode), errors);
    }
    template <class Mode, detail::IfMode<Mode> = 0>
    static File draft(const std::string &path, int flags, Mode mode, OnError errors = {})
    {
        return make_draft(path, {flags, static_cast<int>(mode)}, errors);
    }

    // A descriptor of the caller's, which must stay open as long as the File.
    static File borrow(int fd, OnError errors = {})
    {
        return borrow(describe(fd), errors);
    }
    // Whatever hipFileHandleRegister takes. A file system in user space has no size() or flush().
    static File borrow(const hipFileDescr_t &description, OnError errors = {})
    {
        auto file = std::make_shared<detail::OpenFile>();
        if (description.type == hipFileHandleTypeOpaqueFD) {
            file->fd = description.handle.fd;
            file->name = "descriptor " + std::to_string(file->fd);
        } else {
            file->name = "a file in user space";
        }
        File borrowed;
        borrowed.enroll(std::move(file), description, errors);
        return borrowed;
    }

    // The count is short only at the end of the file.
    std::size_t read(const Span &to, hoff_t offset = 0, OnError errors = {}) const
    {
        return count(hipFileRead(native(), to.native_base(), to.size(), offset, to.native_offset()),
                     errors);
    }
    // Fails with ENODATA if the file ends before `to` is full.
    std::size_t read_exact(const Span &to, hoff_t offset = 0, OnError errors = {}) const
    {
        const ssize_t result =
            hipFileRead(native(), to.native_base(), to.size(), offset, to.native_offset());
        const std::size_t bytes = count(result, errors);
        if (result < 0 || bytes == to.size())
            return bytes;
        errors.fail(detail::code_of_short_read(), name() + ": cannot read at " +
                                                      std::to_string(offset) + ": " +
                                                      detail::ends_after(bytes, to.size()));
        return 0;
    }
    std::size_t write(const ConstSpan &from, hoff_t offset = 0, OnError errors = {}) const
    {
        return count(
            hipFileWrite(native(), from.native_base(), from.size(), offset, from.native_offset()),
            errors);
    }
    // Waits for the writes that are queued on streams, and makes the file durable. It reports the
    // failures that nobody has seen of its writes, and of what was ahead of those on their streams.
    void flush(OnError errors = {}) const
    {
        if (detail::WithoutHip::active()) {
            errors.fail(std::make_error_code(std::errc::resource_deadlock_would_occur),
                        "a stream callback cannot flush a File");
            return;
        }
        if (file_)
            file_->stream_writes.wait();
        if (::fsync(fd()) != 0)
            detail::fail_errno(errors, "flush", name());
        else
            detail::Unreported::instance().report_file(file_, detail::Unreported::no_end, errors);
    }
    // Flushes a draft and, unless that fails, gives it its name in one step.
    void publish(OnError errors = {}) const
    {
        if (!file_ || !file_->draft) {
            errors.fail(hipFileInvalidValue, "cannot publish " + name() + ": it is not a draft");
        } else if (file_->batch_writes.use_count() > 1) {
            errors.fail(std::make_error_code(std::errc::device_or_resource_busy),
                        "cannot publish " + name() + ": wait for its writes in a Batch first");
        } else {
            flush(errors);
            if (!errors.failed() && !file_->draft->publish())
                detail::fail_errno(errors, "publish", name());
        }
    }

    std::size_t size(OnError errors = {}) const
    {
        // This is BLKGETSIZE64, whose header would bring the user macros such as BLOCK_SIZE.
        constexpr auto get_device_size = _IOR(0x12, 114, std::size_t);
        struct stat status;
        std::uint64_t bytes = 0;
        if (::fstat(fd(), &status) == 0) {
            if (!S_ISBLK(status.st_mode))
                return static_cast<std::size_t>(status.st_size);
            if (::ioctl(fd(), get_device_size, &bytes) == 0)
                return bytes;
        }
        detail::fail_errno(errors, "measure", name());
        return 0;
    }

    const std::string &name() const
    {
        static const std::string none = "a File that is not open";
        return file_ ? file_->name : none;
    }
    int fd() const noexcept
    {
        return file_ ? file_->fd : -1;
    }
    hipFileHandle_t native() const noexcept
    {
        return file_ ? file_->handle : nullptr;
    }
    explicit operator bool() const noexcept
    {
        return file_ != nullptr;
    }

private:
    friend class Request;
    friend class detail::Flush;

    static File make_in_place(const std::string &path, detail::Creation how, OnError errors)
    {
        const auto opener = [&](detail::OpenFile &) {
            // open(2) would leave a file that is there as readable as it was.
            struct stat old;
            const bool too_open = how.mode != how.no_mode && !(how.flags & O_EXCL) &&
                                  ::stat(path.c_str(), &old) == 0 && S_ISREG(old.st_mode) &&
                                  (old.st_mode & 077 & ~how.open_mode());
            if (too_open && ::chmod(path.c_str(), old.st_mode & (how.open_mode() | 0700)) != 0)
                return -1;
            return open_path(path, how.open_flags() | O_CREAT | O_TRUNC, how.open_mode());
        };
        File file;
        if (how.check(path, errors))
            file.open(path, how.flags, errors, opener);
        return file;
    }
    static File make_draft(const std::string &path, detail::Creation how, OnError errors)
    {
        const auto opener = [&](detail::OpenFile &opened) {
            return opened.draft.emplace().open(path, how.open_flags(), how.open_mode(),
                                               how.mode == how.no_mode);
        };
        File file;
        if (how.check(path, errors))
            file.open(path, how.flags, errors, opener);
        return file;
    }

    // `opener` gives a descriptor, or -1 and errno.
    template <class Opener>
    void open(const std::string &path, int flags, OnError errors, Opener opener)
    {
        if (path.find('\0') != std::string::npos) {
            errors.fail(hipFileInvalidValue, "a path cannot hold a NUL byte");
            return;
        }
        auto file = std::make_shared<detail::OpenFile>();
        file->name = path;
        file->fd = opener(*file);
        if (file->fd < 0) {
            const bool direct = errno == EINVAL && (flags & O_DIRECT);
            detail::fail_errno(errors, direct ? "use O_DIRECT on" : "open", path);
            return;
        }
        file->owns_fd = true;
        enroll(file, describe(file->fd), errors);
    }

    static int open_path(const std::string &path, int flags, mode_t mode) noexcept
    {
        // Opening a FIFO waits for its other end, only for the library to refuse it.
        struct stat status;
        if (::stat(path.c_str(), &status) == 0 && S_ISFIFO(status.st_mode))
            flags |= O_NONBLOCK;
        return detail::open_at(AT_FDCWD, path, flags, mode);
    }

    static hipFileDescr_t describe(int fd) noexcept
    {
        hipFileDescr_t description{};
        description.type = hipFileHandleTypeOpaqueFD;
        description.handle.fd = fd;
        return description;
    }

    void enroll(std::shared_ptr<detail::OpenFile> file, hipFileDescr_t description, OnError errors)
    {
        if (const auto code = detail::code_of(hipFileHandleRegister(&file->handle, &description)))
            errors.fail(code, file->name + ": " + hipFileExtLastErrorMessage());
        else
            file_ = std::move(file);
    }

    std::size_t count(ssize_t result, OnError errors) const
    {
        if (result >= 0)
            return static_cast<std::size_t>(result);
        const std::error_code code = detail::code_of_result(result == -1 ? -errno : result);
        errors.fail(code, name() + ": " + hipFileExtLastErrorMessage());
        return 0;
    }

    std::shared_ptr<detail::OpenFile> file_;
};

} // namespace hipfile

#endif
