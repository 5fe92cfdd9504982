// What each kind of stream operation keeps while the library points into it. start() enqueues it.

#ifndef HIPFILE_OPERATIONS_HPP
#define HIPFILE_OPERATIONS_HPP

#include <hipfile/file.hpp>
#include <hipfile/future.hpp>
#include <hipfile/request.hpp>
#include <hipfile/span.hpp>

#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace hipfile
{

// What a late-bound transfer moves. It starts out as the whole span, at the start of the file.
struct Extent {
    std::size_t size = 0;
    hoff_t file_offset = 0;
    std::size_t span_offset = 0;
};

namespace detail
{

class Transfer : public Outcome<std::size_t>
{
public:
    Transfer(hipFileOpcode_t opcode, const File &file, const ConstSpan &memory, hoff_t offset)
        : memory_(memory), size_(memory.size()), file_offset_(offset),
          buffer_offset_(memory.native_offset()), file_(file.native()), name_(file.name()),
          opcode_(opcode)
    {
    }

    hipFileError_t start(hipStream_t on)
    {
        const auto enqueue = opcode_ == hipFileBatchRead ? hipFileReadAsync : hipFileWriteAsync;
        return enqueue(file_, memory_.native_base(), &size_, &file_offset_, &buffer_offset_,
                       &result_, on);
    }

protected:
    void conclude() override
    {
        if (failure.code)
            return;
        if (const std::error_code code = code_of_result(result_))
            fail(code, size_, file_offset_, code.message());
        else
            value = static_cast<std::size_t>(result_);
    }
    void let_go() noexcept override
    {
        memory_ = {};
    }
    void fail(std::error_code code, std::size_t size, hoff_t offset, const std::string &cause)
    {
        failure = {code,
                   name_ + (opcode_ == hipFileBatchRead ? ": cannot read " : ": cannot write ") +
                       std::to_string(size) + " bytes at " + std::to_string(offset) + ": " + cause,
                   {}};
    }

    ConstSpan memory_;
    std::size_t size_;
    hoff_t file_offset_;
    hoff_t buffer_offset_;
    ssize_t result_ = 0;

private:
    hipFileHandle_t file_;
    std::string name_;
    hipFileOpcode_t opcode_;
};

// A batch of one, which can read ahead without the stream being registered. Registering would fix
// the arguments of everyone's operations on the stream, and undoing it would wait for them.
class EarlyRead : public Transfer
{
public:
    EarlyRead(const File &file, const Span &to, hoff_t offset)
        : Transfer(hipFileBatchRead, file, to, offset),
          params_(Request::read(file, to, offset).native(nullptr))
    {
    }

    hipFileError_t start(hipStream_t on)
    {
        return hipFileExtBatchAsync(1, &params_, &event_, HIPFILE_EXT_READ_AHEAD, on);
    }

private:
    void conclude() override
    {
        const Result result = result_of(event_, 0);
        value = result.bytes;
        if (result.error)
            fail(result.error, size_, file_offset_, result.error.message());
    }

    hipFileIOParams_t params_;
    hipFileIOEvents_t event_{};
};

template <class Choose> class LateTransfer : public Transfer
{
public:
    // The offsets start out negative so that a stream registered to fix them refuses the call.
    LateTransfer(hipFileOpcode_t opcode, const File &file, const ConstSpan &memory, Choose choose)
        : Transfer(opcode, file, memory, -1), choose_(std::move(choose))
    {
        buffer_offset_ = -1;
    }

    hipFileError_t start(hipStream_t on)
    {
        if (const hipError_t error = hipStreamAddCallback(on, bind, this, 0))
            return {hipFileHipDriverError, error};
        return Transfer::start(on);
    }

private:
    static void bind(hipStream_t, hipError_t, void *argument) noexcept
    {
        const WithoutHip in_callback;
        auto *transfer = static_cast<LateTransfer *>(argument);
        const Extent extent = transfer->ask();
        // On an idle stream this runs while start() is still reading the most that may be asked.
        // Either size is right for that.
        __atomic_store_n(&transfer->size_, extent.size, __ATOMIC_RELAXED);
        __atomic_store_n(&transfer->file_offset_, extent.file_offset, __ATOMIC_RELAXED);
        __atomic_store_n(&transfer->buffer_offset_,
                         transfer->memory_.native_offset() +
                             static_cast<hoff_t>(extent.span_offset),
                         __ATOMIC_RELAXED);
    }

    // After a failure the extent is empty, and the transfer moves nothing.
    Extent ask() noexcept
    {
        try {
            Extent extent{memory_.size(), 0, 0};
            (*choose_)(extent);
            if (memory_.contains(extent.span_offset, extent.size))
                return extent;
            fail(hipFileInvalidValue, extent.size, extent.file_offset,
                 "they do not fit at " + std::to_string(extent.span_offset) + " of a span of " +
                     std::to_string(memory_.size()));
        } catch (...) {
            failure = Failure::caught();
        }
        return {};
    }

    void let_go() noexcept override
    {
        choose_.reset();
        Transfer::let_go();
    }

    std::optional<Choose> choose_;
};

class StreamBatch : public Outcome<std::vector<Result>>
{
public:
    StreamBatch(const std::vector<Request> &requests, unsigned flags)
        : events_(requests.size()), flags_(flags)
    {
        params_.reserve(requests.size());
        memory_.reserve(requests.size());
        value.reserve(requests.size());
        for (const Request &request : requests) {
            params_.push_back(request.native(nullptr));
            memory_.push_back(request.memory());
            value.push_back({request.tag(), 0, {}});
        }
    }

    hipFileError_t start(hipStream_t on)
    {
        const auto params = std::move(params_);
        if (params.empty())
            return {hipFileSuccess, hipSuccess};
        return hipFileExtBatchAsync(narrow_count(params.size()), params.data(), events_.data(),
                                    flags_, on);
    }

private:
    void conclude() override
    {
        for (std::size_t i = 0; i < value.size(); i++) {
            value[i] = result_of(events_[i], value[i].tag);
            if (const std::error_code code = value[i].error; code && !failure.code)
                failure = {
                    code, "request " + std::to_string(i) + " of the batch: " + code.message(), {}};
        }
    }
    void let_go() noexcept override
    {
        memory_.clear();
    }

    std::vector<hipFileIOParams_t> params_;
    std::vector<hipFileIOEvents_t> events_;
    std::vector<ConstSpan> memory_;
    unsigned flags_;
};

class Flush : public Outcome<void>
{
public:
    explicit Flush(const File &file) : file_(file.native()), name_(file.name())
    {
    }

    hipFileError_t start(hipStream_t on)
    {
        return hipFileExtSyncAsync(file_, &result_, on);
    }

private:
    void conclude() override
    {
        if (const std::error_code code = code_of_result(result_))
            failure = {code, "cannot flush " + name_ + ": " + code.message(), {}};
    }
    void let_go() noexcept override
    {
    }

    hipFileHandle_t file_;
    std::string name_;
    ssize_t result_ = 0;
};

template <class Function> class Call : public Outcome<void>
{
public:
    explicit Call(Function function) : function_(std::move(function))
    {
    }

    hipFileError_t start(hipStream_t)
    {
        return {hipFileSuccess, hipSuccess};
    }

private:
    void conclude() override
    {
        (*function_)();
    }
    void let_go() noexcept override
    {
        function_.reset();
    }

    std::optional<Function> function_;
};

} // namespace detail
} // namespace hipfile

#endif
