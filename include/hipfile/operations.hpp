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

// What is left in a result that the library does not store, as it may not once main has returned.
constexpr ssize_t no_result = -hipFileDriverClosing;

class Transfer : public Outcome<std::size_t>
{
public:
    Transfer(const File &file, const Request &request, unsigned flags = 0)
        : request_(request), params_(request.native(nullptr)), name_(file.name()), flags_(flags)
    {
        request_.join(*this);
        // A function that chooses late may refer to main's variables.
        if (request_.owns_memory() && !(flags & HIPFILE_EXT_LATE))
            flags_ |= HIPFILE_EXT_LASTING;
    }

    hipFileError_t start(hipStream_t on)
    {
        return hipFileExtTransferAsync(&params_, &result_, flags_, on);
    }

protected:
    void conclude() override
    {
        if (failure.code)
            return;
        const std::size_t size = params_.u.batch.size;
        const hoff_t offset = params_.u.batch.file_offset;
        const auto bytes = static_cast<std::size_t>(result_);
        if (const std::error_code code = code_of_result(result_))
            fail(code, size, offset, code.message());
        else if (request_.goal == Goal::read_exact && bytes < size)
            fail(code_of_short_read(), size, offset, ends_after(bytes, size));
        else
            value = bytes;
    }
    void fail(std::error_code code, std::size_t size, hoff_t offset, const std::string &cause)
    {
        failure = {code,
                   name_ + (request_.goal == Goal::write ? ": cannot write " : ": cannot read ") +
                       std::to_string(size) + " bytes at " + std::to_string(offset) + ": " + cause};
    }
    void let_go() noexcept override
    {
        request_.memory = {};
    }

    Pending request_;
    hipFileIOParams_t params_;
    ssize_t result_ = no_result;

private:
    void blame() override
    {
        request_.blame(failure);
    }

    std::string name_;
    unsigned flags_;
};

template <class Choose> class LateTransfer : public Transfer
{
public:
    LateTransfer(const File &file, const Request &request, Choose choose)
        : Transfer(file, request, HIPFILE_EXT_LATE), choose_(std::move(choose))
    {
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
        auto &range = transfer->params_.u.batch;
        // On an idle stream this runs while start() is still reading the most that may be asked.
        // Either size is right for that.
        __atomic_store_n(&range.size, extent.size, __ATOMIC_RELAXED);
        __atomic_store_n(&range.file_offset, extent.file_offset, __ATOMIC_RELAXED);
        __atomic_store_n(&range.devPtr_offset,
                         transfer->request_.memory.native_offset() +
                             static_cast<hoff_t>(extent.span_offset),
                         __ATOMIC_RELAXED);
    }

    // After a failure the extent is empty, and the transfer moves nothing.
    Extent ask() noexcept
    {
        const ConstSpan &memory = request_.memory;
        try {
            Extent extent{memory.size(), 0, 0};
            (*choose_)(extent);
            if (memory.contains(extent.span_offset, extent.size))
                return extent;
            fail(hipFileInvalidValue, extent.size, extent.file_offset,
                 "they do not fit at " + std::to_string(extent.span_offset) + " of a span of " +
                     std::to_string(memory.size()));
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
        : events_(requests.size(), {nullptr, hipFileFailed, static_cast<std::size_t>(no_result)}),
          flags_(flags | HIPFILE_EXT_LASTING)
    {
        params_.reserve(requests.size());
        requests_.reserve(requests.size());
        value.reserve(requests.size());
        for (const Request &request : requests) {
            params_.push_back(request.native(nullptr));
            requests_.emplace_back(request).join(*this);
            if (!requests_.back().owns_memory())
                flags_ = flags;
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
            value[i] = requests_[i].result_of(events_[i]);
            if (value[i].error && !failure.code)
                failure = {value[i].error, "request " + std::to_string(i) +
                                               " of the batch: " + requests_[i].cause_of(value[i])};
        }
    }
    void blame() override
    {
        for (std::size_t i = 0; i < requests_.size(); i++) {
            if (value[i].error || value[i].bytes < requests_[i].memory.size())
                requests_[i].blame(failure);
        }
    }
    void let_go() noexcept override
    {
        requests_.clear();
    }

    std::vector<hipFileIOParams_t> params_;
    std::vector<hipFileIOEvents_t> events_;
    std::vector<Pending> requests_;
    unsigned flags_;
};

class Flush : public Outcome<void>
{
public:
    explicit Flush(const File &file) : file_(file.native()), name_(file.name())
    {
        written.emplace_back(file.file_);
    }

    hipFileError_t start(hipStream_t on)
    {
        return hipFileExtSyncAsync(file_, &result_, on);
    }

private:
    void conclude() override
    {
        if (const std::error_code code = code_of_result(result_))
            failure = {code, "cannot flush " + name_ + ": " + code.message()};
    }
    void blame() override
    {
        failure.unwritten = written;
    }
    void let_go() noexcept override
    {
    }
    void report_earlier(OnError errors) override
    {
        unreported.report_file(written.front(), number, errors);
    }

    hipFileHandle_t file_;
    std::string name_;
    ssize_t result_ = no_result;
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
