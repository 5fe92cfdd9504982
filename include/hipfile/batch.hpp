// Batches, which run requests in no order and on no stream.

#ifndef HIPFILE_BATCH_HPP
#define HIPFILE_BATCH_HPP

#include <hipfile/error.hpp>
#include <hipfile/failures.hpp>
#include <hipfile/future.hpp>
#include <hipfile/request.hpp>
#include <hipfile/resource.hpp>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

namespace hipfile
{
namespace detail
{

struct BatchState : Resource {
    BatchState() noexcept : Resource(handle)
    {
    }
    ~BatchState() override
    {
        if (batch) {
            list_failures();
            hipFileBatchIODestroy(batch);
        }
        const WithoutHip leave_memory_for_later;
        slots.clear();
    }

    // Nobody will take the results that are left. A cancelled read loses nothing, but a write does,
    // so the reads are cancelled only once the writes have ended.
    void list_failures() noexcept
    {
        auto writes = std::count_if(slots.begin(), slots.end(),
                                    [](const Pending &slot) { return slot.goal == Goal::write; });
        bool cancelled = false;
        for (std::size_t left = slots.size() - vacant.size(); left > 0; left--) {
            if (writes == 0 && !std::exchange(cancelled, true))
                (void)hipFileBatchIOCancel(batch);
            hipFileIOEvents_t event{};
            unsigned count = 1;
            if (hipFileBatchIOGetStatus(batch, 1, &count, &event, nullptr).err || count == 0)
                break;
            Pending &slot = *static_cast<Pending *>(event.cookie);
            writes -= slot.goal == Goal::write;
            if (event.status == hipFileCanceled)
                continue;
            list_failure(slot, slot.result_of(event));
            slot.goal = Goal::read;
        }
        // The writes that are left were cancelled by the user, or may have been when the driver
        // closed.
        for (const Pending &slot : slots) {
            if (slot.goal == Goal::write)
                list_failure(slot,
                             {slot.tag, 0, std::make_error_code(std::errc::operation_canceled)});
        }
    }
    static void list_failure(const Pending &request, const Result &result) noexcept
    {
        if (!result.error)
            return;
        Unreported::add_now([&] {
            Failure failure(result.error,
                            "the request tagged " + std::to_string(request.tag) +
                                " of a Batch that was destroyed: " + request.cause_of(result));
            request.blame(failure);
            return failure;
        });
    }

    hipFileBatchHandle_t batch = nullptr;

    // Under `lock`.
    std::mutex lock;
    std::vector<Pending> slots; // A request's cookie is the address of its slot.
    std::vector<Pending *> vacant;
};

} // namespace detail

// Any thread may submit, wait or cancel. Destroying a batch waits for its writes, cancels its
// reads, and leaves the failures that were not taken to File::flush and check_failures.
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
        for (std::size_t i = 0; i < requests.size(); i++) {
            detail::Pending &slot = *vacant[first + i] = detail::Pending(requests[i]);
            if (slot.goal == detail::Goal::write)
                slot.batch_share = slot.file.lock()->batch_writes;
        }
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
            auto *slot = static_cast<detail::Pending *>(events[i].cookie);
            results.push_back(slot->result_of(events[i]));
            *slot = {};
            state_->vacant.push_back(slot);
        }
        return results;
    }

    std::shared_ptr<detail::BatchState> state_;
};

} // namespace hipfile

#endif
