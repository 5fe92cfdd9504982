// Requests and their results, for a Batch or a Stream.

#ifndef HIPFILE_REQUEST_HPP
#define HIPFILE_REQUEST_HPP

#include <hipfile/error.hpp>
#include <hipfile/failures.hpp>
#include <hipfile/file.hpp>
#include <hipfile/span.hpp>

#include <algorithm>
#include <climits>
#include <cstdint>
#include <memory>
#include <string>

namespace hipfile
{

struct Result {
    std::uint64_t tag = 0;
    std::size_t bytes = 0;
    std::error_code error; // Besides failures, errc::operation_canceled or errc::timed_out.
};

namespace detail
{

enum class Goal {
    read,
    read_exact,
    write
};

} // namespace detail

// One transfer of a batch. It keeps its file and its memory alive. `tag` comes back in the Result.
class Request
{
public:
    static Request read(const File &file, const Span &to, hoff_t offset = 0, std::uint64_t tag = 0)
    {
        return {detail::Goal::read, file, to, offset, tag};
    }
    // Fails with ENODATA if the file ends before `to` is full.
    static Request read_exact(const File &file, const Span &to, hoff_t offset = 0,
                              std::uint64_t tag = 0)
    {
        return {detail::Goal::read_exact, file, to, offset, tag};
    }
    static Request write(const File &file, const ConstSpan &from, hoff_t offset = 0,
                         std::uint64_t tag = 0)
    {
        return {detail::Goal::write, file, from, offset, tag};
    }

    const ConstSpan &memory() const noexcept
    {
        return memory_;
    }
    std::uint64_t tag() const noexcept
    {
        return tag_;
    }
    hipFileIOParams_t native(void *cookie) const noexcept
    {
        hipFileIOParams_t params{};
        params.mode = hipFileBatch;
        params.u.batch = {memory_.native_base(), offset_, memory_.native_offset(), memory_.size()};
        params.fh = file_ ? file_->handle : nullptr;
        params.opcode = goal_ == detail::Goal::write ? hipFileBatchWrite : hipFileBatchRead;
        params.cookie = cookie;
        return params;
    }

private:
    friend class detail::Pending;

    Request(detail::Goal goal, const File &file, const ConstSpan &memory, hoff_t offset,
            std::uint64_t tag)
        : file_(file.file_), memory_(memory), offset_(offset), tag_(tag), goal_(goal)
    {
    }

    std::shared_ptr<detail::OpenFile> file_;
    ConstSpan memory_;
    hoff_t offset_;
    std::uint64_t tag_;
    detail::Goal goal_;
};

namespace detail
{

// What is kept of a request while the library has it. The file may close meanwhile.
class Pending
{
public:
    Pending() noexcept = default;
    explicit Pending(const Request &request) noexcept
        : memory(request.memory_), file(request.file_), tag(request.tag_), goal(request.goal_)
    {
    }

    Result result_of(const hipFileIOEvents_t &event) const noexcept
    {
        switch (event.status) {
        case hipFileComplete:
            if (goal == Goal::read_exact && event.ret < memory.size())
                return {tag, event.ret, code_of_short_read()};
            return {tag, event.ret, {}};
        case hipFileCanceled:
            return {tag, 0, std::make_error_code(std::errc::operation_canceled)};
        case hipFileTimeout:
            return {tag, 0, std::make_error_code(std::errc::timed_out)};
        case hipFileFailed:
            return {tag, 0, code_of_result(static_cast<ssize_t>(event.ret))};
        default:
            return {tag, 0, hipFileInvalidValue};
        }
    }
    std::string cause_of(const Result &result) const
    {
        if (goal == Goal::read_exact && result.error == code_of_short_read())
            return ends_after(result.bytes, memory.size());
        return result.error.message();
    }
    bool owns_memory() const noexcept
    {
        return memory.owner_ != nullptr;
    }
    // Tells a stream operation what this request means for it.
    void join(Operation &operation) const
    {
        operation.borrows_container |= memory.borrows_container_;
        if (goal == Goal::write && !is_among(file, operation.written))
            operation.written.push_back(file);
    }
    // Notes in `failure` that this request is among its causes.
    void blame(Failure &failure) const
    {
        if (goal == Goal::write)
            failure.unwritten.push_back(file);
    }

    ConstSpan memory;
    FileId file;
    std::uint64_t tag = 0;
    Goal goal = Goal::read;
    std::shared_ptr<const void> batch_share; // See OpenFile::batch_writes.
};

// Too many for `unsigned` is still too many for the library, which then says so.
inline unsigned narrow_count(std::size_t count) noexcept
{
    return static_cast<unsigned>(std::min<std::size_t>(count, UINT_MAX));
}

} // namespace detail
} // namespace hipfile

#endif
