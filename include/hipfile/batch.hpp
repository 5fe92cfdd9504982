// Requests, their results, and batches that run them in no order and on no stream.

#ifndef HIPFILE_BATCH_HPP
#define HIPFILE_BATCH_HPP

#include <hipfile/buffer.hpp>
#include <hipfile/error.hpp>
#include <hipfile/file.hpp>
#include <hipfile/future.hpp>
#include <hipfile/resource.hpp>

#include <algorithm>
#include <chrono>
#include <climits>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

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

struct BatchState : Resource {
    // A request's cookie is the address of its slot.
    struct Slot {
        ConstSpan memory;
        std::uint64_t tag = 0;
    };

    BatchState() noexcept : Resource(handle)
    {
    }
    ~BatchState() override
    {
        if (batch)
            hipFileBatchIODestroy(batch);
        const WithoutHip leave_memory_for_later;
        slots.clear();
    }

    hipFileBatchHandle_t batch = nullptr;

    // Under `lock`.
    std::mutex lock;
    std::vector<Slot> slots;
    std::vector<Slot *> vacant;
};

} // namespace detail

// Any thread may submit, wait or cancel. Destroying a batch cancels what it has not finished.
class Batch
{
public:
    static constexpr std::size_t all = SIZE_MAX;

    Batch() noexcept = default;
    Batch(Batch &&) noexcept = default;
    Batch &operator=(Batch &&) noexcept = default;

    // `capacity` bounds the requests that are submitted and whose results are not yet taken.
    explicit Batch(std::size_t capacity, OnError errors = {})
    {
        auto state = detail::Resource::make<detail::BatchState>();
        if (!check(hipFileBatchIOSetUp(&state->batch, detail::narrow_count(capacity)), errors))
            return;
        state->slots.resize(capacity);
        state->vacant.reserve(capacity);
        for (auto &slot : state->slots)
            state->vacant.push_back(&slot);
        state_ = std::move(state);
    }

    // Takes every request or none.
    void submit(const std::vector<Request> &requests, OnError errors = {})
    {
        if (!usable(errors) || requests.empty())
            return;
        std::vector<hipFileIOParams_t> params(requests.size());
        const std::lock_guard<std::mutex> guard(state_->lock);
        auto &vacant = state_->vacant;
        if (requests.size() > vacant.size()) {
            errors.fail(hipFileBatchFull, std::to_string(requests.size()) +
                                              " requests do not fit in a batch with room for " +
                                              std::to_string(vacant.size()));
            return;
        }
        const std::size_t first = vacant.size() - requests.size();
        for (std::size_t i = 0; i < requests.size(); i++)
            params[i] = requests[i].native(vacant[first + i]);
        const unsigned count = detail::narrow_count(params.size());
        if (!check(hipFileBatchIOSubmit(native(), count, params.data(), 0), errors))
            return;
        for (std::size_t i = 0; i < requests.size(); i++)
            *vacant[first + i] = {requests[i].memory(), requests[i].tag()};
        vacant.resize(first);
    }

    // Waits for `least` results, or as many as are pending, and takes all that are there.
    // A request that failed does not fail the call: look at each Result.
    [[nodiscard]] std::vector<Result> wait(std::size_t least = all, OnError errors = {})
    {
        return take(least, nullptr, errors);
    }
    // Gives fewer, and no error, when the time is up.
    [[nodiscard]] std::vector<Result> wait_for(std::chrono::duration<double> timeout,
                                               std::size_t least = all, OnError errors = {})
    {
        const auto nanoseconds = detail::bounded(timeout).count();
        timespec limit{nanoseconds / 1000000000, nanoseconds % 1000000000};
        return take(least, &limit, errors);
    }
    [[nodiscard]] std::vector<Result> poll(OnError errors = {})
    {
        return wait_for({}, 0, errors);
    }

    // Each pending request still gives one Result: canceled, or its real one.
    void cancel(OnError errors = {})
    {
        if (usable(errors))
            check(hipFileBatchIOCancel(native()), errors);
    }
    // Readable while results wait, for an event loop. The batch owns it.
    int event_fd(OnError errors = {}) const
    {
        int fd = -1;
        if (usable(errors))
            check(hipFileExtBatchEventFd(native(), &fd), errors);
        return fd;
    }
    std::size_t pending() const
    {
        if (!state_)
            return 0;
        const std::lock_guard<std::mutex> guard(state_->lock);
        return state_->slots.size() - state_->vacant.size();
    }

    explicit operator bool() const noexcept
    {
        return state_ != nullptr;
    }

private:
    // Private because a cookie that is not one of our slots could not be answered.
    hipFileBatchHandle_t native() const noexcept
    {
        return state_->batch;
    }

    bool usable(OnError errors) const
    {
        if (!state_)
            errors.fail(hipFileInvalidValue, "the Batch is empty or was moved from");
        return state_ != nullptr;
    }

    std::vector<Result> take(std::size_t least, timespec *timeout, OnError errors)
    {
        std::vector<Result> results;
        unsigned count = detail::narrow_count(pending());
        if (!usable(errors) || count == 0)
            return results;
        // Allocated first, so that running out of memory loses no event.
        const std::unique_ptr<hipFileIOEvents_t[]> events(new hipFileIOEvents_t[count]);
        results.reserve(count);
        const unsigned wanted = std::min(detail::narrow_count(least), count);
        if (!check(hipFileBatchIOGetStatus(native(), wanted, &count, events.get(), timeout),
                   errors))
            return results;

        const detail::WithoutHip leave_memory_for_later;
        const std::lock_guard<std::mutex> guard(state_->lock);
        for (unsigned i = 0; i < count; i++) {
            auto *slot = static_cast<detail::BatchState::Slot *>(events[i].cookie);
            results.push_back(detail::result_of(events[i], slot->tag));
            *slot = {};
            state_->vacant.push_back(slot);
        }
        return results;
    }

    std::shared_ptr<detail::BatchState> state_;
};

} // namespace hipfile

#endif
