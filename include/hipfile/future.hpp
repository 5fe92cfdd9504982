// The outcome of a stream operation. The operation owns its arguments and its result, and the
// stream owns the operation until it has passed, so a future may be dropped at any time.

#ifndef HIPFILE_FUTURE_HPP
#define HIPFILE_FUTURE_HPP

#include <hipfile/error.hpp>
#include <hipfile/resource.hpp>

#include <chrono>
#include <condition_variable>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <type_traits>
#include <utility>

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

struct Failure {
    std::error_code code;
    std::string sentence;
    std::exception_ptr thrown; // By a function of the user's.

    static Failure caught() noexcept
    {
        return {std::make_error_code(std::errc::operation_canceled), {}, std::current_exception()};
    }
    void report(OnError errors) const
    {
        if (thrown && errors.throws())
            std::rethrow_exception(thrown);
        if (code)
            errors.fail(code, sentence);
    }
};

// The first failure on a stream that no future told anyone of.
class Unreported
{
public:
    void add(Failure &failure) noexcept
    {
        const std::lock_guard<std::mutex> guard(lock_);
        if (!first_.code)
            first_ = std::move(failure);
    }
    Failure take() noexcept
    {
        const std::lock_guard<std::mutex> guard(lock_);
        return std::exchange(first_, {});
    }

private:
    std::mutex lock_;
    Failure first_;
};

class Operation
{
public:
    Operation() = default;
    Operation(const Operation &) = delete;
    Operation &operator=(const Operation &) = delete;
    virtual ~Operation()
    {
        if (failure.code && unreported)
            unreported->add(failure);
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
                operation->failure = {code_of(status), "the stream has failed", {}};
        } catch (...) {
            operation->failure = Failure::caught();
        }
        // Before anyone wakes, so that dropping a buffer after get() frees it there and then.
        if (status == hipSuccess)
            operation->let_go();
        operation->stream.reset();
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
    // Runs `next`, which must not block, throw or call HIP, now or in the callback.
    void then(std::function<void()> next)
    {
        std::unique_lock<std::mutex> guard(lock_);
        if (!done_) {
            next_ = std::move(next);
            return;
        }
        guard.unlock();
        next();
    }

    // The enqueuing thread sets these before the callback can run.
    std::shared_ptr<Operation> self;
    std::shared_ptr<Resource> stream;
    std::shared_ptr<Unreported> unreported;
    // Callbacks write it, and the future takes it once the operation is done.
    Failure failure;

private:
    // Turns what the library stored into the value or the failure.
    virtual void conclude() = 0;
    // Drops memory and the user's functions.
    virtual void let_go() noexcept = 0;

    void announce() noexcept
    {
        std::unique_lock<std::mutex> guard(lock_);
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
    std::function<void()> next_;
};

template <class T> struct Outcome : Operation {
    using Value = T;
    std::conditional_t<std::is_void_v<T>, char, T> value{};
};

template <class T> class Awaiter;

} // namespace detail

// Destroying one neither waits nor cancels. If its operation fails, Stream::synchronize says so.
template <class T> class Future
{
public:
    Future() noexcept = default;
    Future(Future &&) noexcept = default;
    Future &operator=(Future &&) noexcept = default;

    // Waits for this operation alone and gives its outcome, once: the future is then empty.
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
        outcome_->wait();
        const auto outcome = std::move(outcome_);
        std::exchange(outcome->failure, {}).report(errors);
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
