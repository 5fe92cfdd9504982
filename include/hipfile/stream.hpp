// File I/O in the order of a HIP stream.

#ifndef HIPFILE_STREAM_HPP
#define HIPFILE_STREAM_HPP

#include <hipfile/failures.hpp>
#include <hipfile/future.hpp>
#include <hipfile/operations.hpp>
#include <hipfile/request.hpp>
#include <hipfile/resource.hpp>

#include <memory>
#include <utility>
#include <vector>

namespace hipfile
{
namespace detail
{

struct StreamState : Resource {
    StreamState() : Resource(handle)
    {
    }
    ~StreamState() override
    {
        if (!owned)
            return;
        unreported.forget_stream(id);
        // ROCm 6 waits for the stream anyway, but without direct dispatch it keeps a pointer to one
        // that was not synchronised.
        int version = 0;
        if (hipRuntimeGetVersion(&version) == hipSuccess && version / 10000000 == 6)
            (void)hipStreamSynchronize(stream);
        (void)hipStreamDestroy(stream);
    }

    hipStream_t stream = nullptr;
    bool owned = false;
    StreamId id;
    Unreported &unreported = Unreported::instance();
};

} // namespace detail

// Any thread may enqueue. Destroying a stream neither waits for its I/O nor cancels it.
class Stream
{
public:
    Stream(Stream &&) noexcept = default;
    Stream &operator=(Stream &&) noexcept = default;

    // A new stream on the current device. `flags` are those of hipStreamCreateWithFlags.
    Stream() : Stream(hipStreamDefault)
    {
    }
    explicit Stream(unsigned flags, OnError errors = {})
    {
        auto state = detail::Resource::make<detail::StreamState>();
        state->owned =
            check(hipStreamCreateWithFlags(&state->stream, flags), "creating a stream", errors);
        if (!state->owned)
            return;
        state->id = detail::id_of(state->stream);
        state->unreported.forget_stream(state->id);
        state_ = std::move(state);
    }
    // A stream of the caller's, or the null stream.
    static Stream borrow(hipStream_t stream)
    {
        auto state = detail::Resource::make<detail::StreamState>();
        state->stream = stream;
        state->id = detail::id_of(stream);
        return Stream(std::move(state));
    }

    // The count is short only at the end of the file.
    Future<std::size_t> read(const File &file, const Span &to, hoff_t offset = 0,
                             OnError errors = {})
    {
        return enqueue<detail::Transfer>(errors, file, Request::read(file, to, offset));
    }
    // Like each `exact` read, it fails with ENODATA if the file ends first.
    Future<std::size_t> read_exact(const File &file, const Span &to, hoff_t offset = 0,
                                   OnError errors = {})
    {
        return enqueue<detail::Transfer>(errors, file, Request::read_exact(file, to, offset));
    }
    Future<std::size_t> write(const File &file, const ConstSpan &from, hoff_t offset = 0,
                              OnError errors = {})
    {
        return enqueue<detail::Transfer>(errors, file, Request::write(file, from, offset));
    }

    // For a range that is not changing: the file is read from now on, while earlier work still
    // runs, and `to` is written in stream order.
    Future<std::size_t> read_ahead(const File &file, const Span &to, hoff_t offset = 0,
                                   OnError errors = {})
    {
        return enqueue<detail::Transfer>(errors, file, Request::read(file, to, offset),
                                         HIPFILE_EXT_READ_AHEAD);
    }
    Future<std::size_t> read_exact_ahead(const File &file, const Span &to, hoff_t offset = 0,
                                         OnError errors = {})
    {
        return enqueue<detail::Transfer>(errors, file, Request::read_exact(file, to, offset),
                                         HIPFILE_EXT_READ_AHEAD);
    }

    // `choose(Extent &)` picks the range at the transfer's turn, under the rules of call().
    template <class Choose>
    Future<std::size_t> read_late(const File &file, const Span &to, Choose choose,
                                  OnError errors = {})
    {
        return enqueue<detail::LateTransfer<Choose>>(errors, file, Request::read(file, to),
                                                     std::move(choose));
    }
    template <class Choose>
    Future<std::size_t> read_exact_late(const File &file, const Span &to, Choose choose,
                                        OnError errors = {})
    {
        return enqueue<detail::LateTransfer<Choose>>(errors, file, Request::read_exact(file, to),
                                                     std::move(choose));
    }
    template <class Choose>
    Future<std::size_t> write_late(const File &file, const ConstSpan &from, Choose choose,
                                   OnError errors = {})
    {
        return enqueue<detail::LateTransfer<Choose>>(errors, file, Request::write(file, from),
                                                     std::move(choose));
    }

    // Runs the requests together as one operation; result i answers request i. The future fails
    // with the first request that did, and get(error_code) still gives every result.
    Future<std::vector<Result>> submit(const std::vector<Request> &requests, OnError errors = {})
    {
        return enqueue<detail::StreamBatch>(errors, requests, 0u);
    }
    // The same, with its reads as in read_ahead().
    Future<std::vector<Result>> submit_ahead(const std::vector<Request> &requests,
                                             OnError errors = {})
    {
        return enqueue<detail::StreamBatch>(errors, requests, HIPFILE_EXT_READ_AHEAD);
    }

    // Makes the stream's earlier writes to the file durable. Its get() also reports the stream's
    // earlier failures that nobody has seen, and those that File::flush would.
    Future<void> flush(const File &file, OnError errors = {})
    {
        return enqueue<detail::Flush>(errors, file);
    }

    // Runs `function()` as a host callback: it must be brief and must not call HIP or start I/O,
    // though it may own and drop any of our objects. What it throws comes out of the future.
    template <class Function> Future<void> call(Function function, OnError errors = {})
    {
        return enqueue<detail::Call<Function>>(errors, std::move(function));
    }

    // Waits for the whole stream, then reports its failures that no call has reported yet.
    void synchronize(OnError errors = {})
    {
        if (usable(errors) && check(hipStreamSynchronize(native()), "waiting for a stream", errors))
            state_->unreported.report_stream(state_->id, errors);
    }

    hipStream_t native() const noexcept
    {
        return state_ ? state_->stream : nullptr;
    }
    // For kernel launches and other HIP calls.
    operator hipStream_t() const noexcept
    {
        return native();
    }
    explicit operator bool() const noexcept
    {
        return state_ != nullptr;
    }

private:
    explicit Stream(std::shared_ptr<detail::StreamState> state) noexcept : state_(std::move(state))
    {
    }

    bool usable(OnError errors) const
    {
        if (!state_)
            errors.fail(hipFileInvalidValue, "the Stream is empty or was moved from");
        else if (detail::WithoutHip::active())
            errors.fail(detail::code_of(hipErrorNotSupported),
                        "a stream callback cannot use a Stream");
        else
            return true;
        return false;
    }

    // A future stands for one run, and a graph may run any number of times.
    bool outside_capture(OnError errors) const
    {
        hipStreamCaptureStatus status = hipStreamCaptureStatusNone;
        const hipError_t error = hipStreamIsCapturing(native(), &status);
        if (error == hipErrorNotSupported) {
            (void)hipGetLastError();
            return true;
        }
        if (status != hipStreamCaptureStatusNone)
            errors.fail(hipFileAsyncNotSupported, "a Future cannot be captured into a graph; "
                                                  "capture the C API's calls instead");
        return status == hipStreamCaptureStatusNone && check(error, "examining a stream", errors);
    }

    template <class Kind, class... Arguments>
    Future<typename Kind::Value> enqueue(OnError errors, Arguments &&...arguments)
    {
        Future<typename Kind::Value> future;
        if (!usable(errors) || !outside_capture(errors))
            return future;
        auto operation = std::make_shared<Kind>(std::forward<Arguments>(arguments)...);
        for (const detail::FileId &id : operation->written) {
            if (const auto file = id.lock())
                file->stream_writes.add(operation);
        }
        const hipFileError_t error = operation->start(native());
        // Even a refused operation may have left steps on the stream that point into it.
        follow(operation, error.err == hipFileSuccess);
        if (IS_HIP_DRV_ERR(error))
            check(error.hip_drv_err, "enqueuing file I/O", errors);
        else if (check(error, errors))
            future.outcome_ = std::move(operation);
        return future;
    }

    // Hands the operation to the stream, until it has passed.
    void follow(const std::shared_ptr<detail::Operation> &operation, bool accepted) noexcept
    {
        operation->self = operation;
        operation->stream = state_;
        if (accepted)
            operation->accepted_on = state_->id;
        if (hipStreamAddCallback(native(), detail::Operation::passed, operation.get(), 0) ==
            hipSuccess)
            return;
        // The I/O is under way, and waiting is the only other way to learn of its end.
        (void)hipGetLastError();
        detail::Operation::passed(native(), hipStreamSynchronize(native()), operation.get());
    }

    std::shared_ptr<detail::StreamState> state_;
};

} // namespace hipfile

#endif
