// The outcome of a stream operation. The operation owns its arguments and its result, and the
// stream owns the operation until it has passed, so a future may be dropped at any time.

#ifndef HIPFILE_FUTURE_HPP
#define HIPFILE_FUTURE_HPP

#include <hipfile/error.hpp>
#include <hipfile/failures.hpp>
#include <hipfile/resource.hpp>

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

namespace hipfile
{
namespace detail
{

// Between nothing and thirty years, so that no clock overflows.
inline std::chrono::nanoseconds bounded(std::chrono::duration<double> timeout) noexcept
{
    const double seconds = timeout.count() > 1e9 ? 1e9 : timeout.count() > 0 ? timeout.count() : 0;
    return std::chrono::ceil<std::chrono::nanoseconds>(std::chrono::duration<double>(seconds));
}

class Operation : public std::enable_shared_from_this<Operation>
{
public:
    Operation() = default;
    Operation(const Operation &) = delete;
    Operation &operator=(const Operation &) = delete;
    virtual ~Operation()
    {
        // The coroutine that was to be told was destroyed first.
        if (awaited_)
            list_failure();
    }

    // The stream callback that follows the operation.
    static void passed(hipStream_t, hipError_t status, void *argument) noexcept
    {
        const WithoutHip in_callback;
        auto *operation = static_cast<Operation *>(argument);
        // A failed stream may skip ahead of I/O that is still running, so then nothing is freed.
        const auto self = status == hipSuccess ? std::move(operation->self) : operation->self;
        try {
            if (status == hipSuccess)
                operation->conclude();
            else
                operation->failure = {code_of(status), "the stream has failed"};
            if (operation->failure.code)
                operation->blame();
            if (operation->accepted_on) {
                for (const FileId &file : operation->written)
                    operation->unreported.spoil(file, *operation->accepted_on, operation->number);
            }
        } catch (...) {
            operation->failure = Failure::caught();
        }
        // Before anyone wakes, so that dropping a buffer after get() frees it there and then.
        if (status == hipSuccess)
            operation->let_go();
        operation->announce();
    }

    bool wait_for(std::chrono::nanoseconds timeout)
    {
        std::unique_lock<std::mutex> guard(lock_);
        return done_ ||
               (timeout.count() > 0 && changed_.wait_for(guard, timeout, [this] { return done_; }));
    }
    void wait()
    {
        std::unique_lock<std::mutex> guard(lock_);
        changed_.wait(guard, [this] { return done_; });
    }
    // Waits, and reports the failure if there is one.
    void finish(OnError errors)
    {
        std::unique_lock<std::mutex> guard(lock_);
        awaited_ = true;
        changed_.wait(guard, [this] { return done_; });
        guard.unlock();
        if (!failure.code)
            return report_earlier(errors);
        unreported.remove(number);
        std::exchange(failure, {}).report(errors);
    }
    // Runs `next`, which must not block, throw or call HIP, now or in the callback.
    void then(std::function<void()> next)
    {
        std::unique_lock<std::mutex> guard(lock_);
        if (!done_) {
            awaited_ = true;
            next_ = std::move(next);
            return;
        }
        guard.unlock();
        next();
    }

    // The enqueuing thread sets these before the callback can run.
    std::shared_ptr<Operation> self;
    std::shared_ptr<Resource> stream;
    std::optional<StreamId> accepted_on; // Not set if the call has reported a refusal.
    std::vector<FileId> written;         // Or flushed.
    bool borrows_container = false;
    // Callbacks write it, and the future takes it once the operation is done.
    Failure failure;

protected:
    Unreported &unreported = Unreported::instance();
    const std::uint64_t number = Unreported::next_number();

private:
    // Turns what the library stored into the value or the failure.
    virtual void conclude() = 0;
    // Notes in the failure which files lack a write.
    virtual void blame()
    {
    }
    // Drops memory and the user's functions.
    virtual void let_go() noexcept = 0;

    // Reports the failures of other operations that make this one's success worthless.
    virtual void report_earlier(OnError errors)
    {
        unreported.report_dropped(*accepted_on, number, errors);
    }

    void list_failure() noexcept
    {
        if (failure.code && accepted_on)
            unreported.add(number, failure, accepted_on, weak_from_this());
    }

    void announce() noexcept
    {
        std::unique_lock<std::mutex> guard(lock_);
        // Whoever waits for it is about to be told, and synchronize() must not race with them.
        if (!awaited_)
            list_failure();
        stream.reset();
        done_ = true;
        const std::function<void()> next = std::move(next_);
        guard.unlock();
        changed_.notify_all();
        if (next)
            next();
    }

    // Under `lock_`.
    std::mutex lock_;
    std::condition_variable changed_;
    bool done_ = false;
    bool awaited_ = false;
    std::function<void()> next_;
};

template <class T> struct Outcome : Operation {
    using Value = T;
    std::conditional_t<std::is_void_v<T>, char, T> value{};
};

template <class T> class Awaiter;

} // namespace detail

// Destroying one cancels nothing, and waits only if its operation uses a vector or array of the
// caller's. A failure that get() has not reported is reported by Stream::synchronize or a flush,
// whether the future is still there or not.
template <class T> class Future
{
public:
    Future() noexcept = default;
    Future(Future &&) noexcept = default;
    Future &operator=(Future &&other) noexcept
    {
        Future replaced(std::move(other));
        outcome_.swap(replaced.outcome_);
        return *this;
    }
    // The container was made first, so its destructor may be the next to run.
    ~Future()
    {
        if (outcome_ && outcome_->borrows_container && !detail::WithoutHip::active())
            outcome_->wait();
    }

    // Waits for this operation and gives its outcome, once: the future is then empty. It also fails
    // for an earlier operation of the stream whose future was dropped, since it may rest on that.
    T get(OnError errors = {})
    {
        if (!outcome_) {
            errors.fail(hipFileInvalidValue, "the Future is empty, or its outcome was taken");
            return T();
        }
        if (detail::WithoutHip::active() && !ready()) {
            errors.fail(std::make_error_code(std::errc::resource_deadlock_would_occur),
                        "a stream callback cannot wait for a Future");
            return T();
        }
        const auto outcome = std::move(outcome_);
        outcome->finish(errors);
        if constexpr (!std::is_void_v<T>)
            return std::move(outcome->value);
    }

    // These two say whether get() would return without waiting.
    bool ready() const
    {
        return wait_for({});
    }
    bool wait_for(std::chrono::duration<double> timeout) const
    {
        return !outcome_ || outcome_->wait_for(detail::bounded(timeout));
    }

    bool valid() const noexcept
    {
        return outcome_ != nullptr;
    }

private:
    friend class Stream;
    friend class detail::Awaiter<T>;

    std::shared_ptr<detail::Outcome<T>> outcome_;
};

} // namespace hipfile

#endif
