// Requests and their results, for a Batch or a Stream.

#ifndef HIPFILE_REQUEST_HPP
#define HIPFILE_REQUEST_HPP

#include <hipfile/error.hpp>
#include <hipfile/file.hpp>
#include <hipfile/span.hpp>

#include <algorithm>
#include <climits>
#include <cstdint>
#include <memory>

namespace hipfile
{

// One transfer of a batch. It keeps its file and its memory alive. `tag` comes back in the Result.
class Request
{
public:
    static Request read(const File &file, const Span &to, hoff_t offset = 0, std::uint64_t tag = 0)
    {
        return {hipFileBatchRead, file, to, offset, tag};
    }
    static Request write(const File &file, const ConstSpan &from, hoff_t offset = 0,
                         std::uint64_t tag = 0)
    {
        return {hipFileBatchWrite, file, from, offset, tag};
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
        params.opcode = opcode_;
        params.cookie = cookie;
        return params;
    }

private:
    Request(hipFileOpcode_t opcode, const File &file, const ConstSpan &memory, hoff_t offset,
            std::uint64_t tag)
        : file_(file.file_), memory_(memory), offset_(offset), tag_(tag), opcode_(opcode)
    {
    }

    std::shared_ptr<detail::OpenFile> file_;
    ConstSpan memory_;
    hoff_t offset_;
    std::uint64_t tag_;
    hipFileOpcode_t opcode_;
};

struct Result {
    std::uint64_t tag = 0;
    std::size_t bytes = 0;
    std::error_code error; // Besides failures, errc::operation_canceled or errc::timed_out.
};

namespace detail
{

inline Result result_of(const hipFileIOEvents_t &event, std::uint64_t tag) noexcept
{
    switch (event.status) {
    case hipFileComplete:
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

// Too many for `unsigned` is still too many for the library, which then says so.
inline unsigned narrow_count(std::size_t count) noexcept
{
    return static_cast<unsigned>(std::min<std::size_t>(count, UINT_MAX));
}

} // namespace detail
} // namespace hipfile

#endif
