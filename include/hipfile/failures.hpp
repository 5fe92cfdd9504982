// Failures of work that was left running. Each stays on one list until some call has reported it,
// so that it does not matter which futures, streams and batches are still there.

#ifndef HIPFILE_FAILURES_HPP
#define HIPFILE_FAILURES_HPP

#include <hipfile/error.hpp>
#include <hipfile/resource.hpp>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstdio>
#include <exception>
#include <map>
#include <memory>
#include <mutex>
#include <new>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

namespace hipfile
{
namespace detail
{

struct OpenFile;

// Tells a File from all others, even once it is closed, without keeping it open.
using FileId = std::weak_ptr<OpenFile>;

inline bool is_among(const FileId &file, const std::vector<FileId> &files) noexcept
{
    return std::any_of(files.rbegin(), files.rend(), [&](const FileId &id) {
        return !id.owner_before(file) && !file.owner_before(id);
    });
}

// Equal for all Stream objects that stand for one HIP stream.
using StreamId = std::pair<hipStream_t, std::thread::id>;

// Two handles mean another stream on another thread, by its own state or its current device.
inline StreamId id_of(hipStream_t stream) noexcept
{
    const bool implicit = stream == nullptr || stream == hipStreamPerThread;
    return {stream, implicit ? std::this_thread::get_id() : std::thread::id()};
}

struct HIPFILE_API Failure {
    Failure() noexcept = default;
    Failure(std::error_code cause, std::string words) noexcept
        : code(cause), sentence(std::move(words))
    {
    }

    static Failure caught() noexcept
    {
        Failure failure(std::make_error_code(std::errc::operation_canceled), {});
        failure.thrown = std::current_exception();
        return failure;
    }
    void report(OnError errors) const
    {
        if (thrown && errors.throws())
            std::rethrow_exception(thrown);
        if (code)
            errors.fail(code, sentence);
    }

    std::error_code code;
    std::string sentence;
    std::exception_ptr thrown;     // By a function of the user's.
    std::vector<FileId> unwritten; // The files that lack a write because of it.
};

class HIPFILE_API Unreported
{
public:
    static Unreported &instance()
    {
        return process_wide<Unreported>();
    }
    // Names a failure that may come, and gives it its place among the others.
    static std::uint64_t next_number() noexcept
    {
        static std::atomic<std::uint64_t> last{0};
        return ++last;
    }

    // `holder` lives as long as a future that could still report the failure.
    void add(std::uint64_t number, const Failure &failure, std::optional<StreamId> stream = {},
             std::weak_ptr<const void> holder = {}) noexcept
    {
        const std::lock_guard<std::mutex> guard(lock_);
        try {
            entries_.emplace(number, Entry{failure, stream, std::move(holder)});
        } catch (const std::bad_alloc &) {
            overflowed_ = true;
        }
    }
    // For a destructor, which has nobody to tell and cannot throw.
    template <class Describe> static void add_now(Describe describe) noexcept
    {
        Failure failure;
        try {
            failure = describe();
        } catch (const std::bad_alloc &) {
            failure = Failure::caught();
        }
        instance().add(next_number(), failure);
    }
    void remove(std::uint64_t number) noexcept
    {
        Entries::node_type freed_outside_the_lock;
        const std::lock_guard<std::mutex> guard(lock_);
        freed_outside_the_lock = entries_.extract(number);
    }
    // HIP reuses handles, and a new stream must not answer for an old one.
    void forget_stream(StreamId stream) noexcept
    {
        const std::lock_guard<std::mutex> guard(lock_);
        for (auto &entry : entries_) {
            if (entry.second.stream == stream)
                entry.second.stream_end = std::min(entry.second.stream_end, next_number());
        }
    }
    // The operation `number` has written to `file`, perhaps what a failed one did not deliver.
    void spoil(const FileId &file, StreamId stream, std::uint64_t number)
    {
        const std::lock_guard<std::mutex> guard(lock_);
        for (auto entry = std::make_reverse_iterator(entries_.lower_bound(number));
             entry != entries_.rend(); ++entry) {
            if (!entry->second.is_on(stream, number))
                continue;
            // An earlier write has been here, and has gone on to the rest.
            if (is_among(file, entry->second.written_later))
                break;
            entry->second.written_later.push_back(file);
        }
    }

    // Each of these takes its failures off the list, and reports them as one.
    void report_all(OnError errors)
    {
        report(errors, no_end, [](const Entry &) { return true; });
    }
    void report_stream(StreamId stream, OnError errors)
    {
        const std::uint64_t now = next_number();
        report(errors, no_end, [&](const Entry &entry) { return entry.is_on(stream, now); });
    }
    // Those ahead of the operation `number` on its stream, whose futures are gone.
    void report_dropped(StreamId stream, std::uint64_t number, OnError errors)
    {
        report(errors, number, [&](const Entry &entry) {
            return entry.is_on(stream, number) && entry.holder.expired();
        });
    }
    void report_file(const FileId &file, std::uint64_t before, OnError errors)
    {
        report(errors, before, [&](const Entry &entry) {
            return is_among(file, entry.failure.unwritten) || is_among(file, entry.written_later);
        });
    }
    // The library itself speaks of the writes that it drops at exit.
    void report_losses(OnError errors)
    {
        report(errors, no_end, [](const Entry &entry) {
            return entry.failure.code != hipFileDriverClosing &&
                   !(entry.failure.unwritten.empty() && entry.written_later.empty());
        });
    }

    static constexpr std::uint64_t no_end = UINT64_MAX;

private:
    struct Entry {
        // Whether it is on the stream that had this id at the operation `number`.
        bool is_on(StreamId id, std::uint64_t number) const noexcept
        {
            return stream == id && number < stream_end;
        }

        Failure failure;
        std::optional<StreamId> stream;
        std::weak_ptr<const void> holder;
        std::uint64_t stream_end = no_end;
        std::vector<FileId> written_later{}; // Or flushed, by its stream.
    };
    using Entries = std::map<std::uint64_t, Entry>;

    template <class Wanted> void report(OnError errors, std::uint64_t before, Wanted wanted)
    {
        Entries taken;
        std::unique_lock<std::mutex> guard(lock_);
        for (auto next = entries_.begin(); next != entries_.end() && next->first < before;) {
            const auto entry = next++;
            if (wanted(entry->second))
                taken.insert(taken.end(), entries_.extract(entry));
        }
        const bool overflowed = taken.empty() && std::exchange(overflowed_, false);
        guard.unlock();
        if (overflowed)
            errors.fail(std::make_error_code(std::errc::not_enough_memory),
                        "an operation failed, and there was no memory to say how");
        if (!taken.empty())
            summary(taken).report(errors);
    }

    static Failure summary(Entries &entries)
    {
        constexpr std::size_t most_named = 8;
        Failure first = std::move(entries.begin()->second.failure);
        auto next = std::next(entries.begin());
        for (std::size_t named = 1; named < std::min(entries.size(), most_named); named++, next++) {
            const Failure &other = next->second.failure;
            first.sentence += "; " + (other.thrown ? "a callback threw" : other.sentence);
        }
        if (entries.size() > most_named)
            first.sentence += "; and " + std::to_string(entries.size() - most_named) + " more";
        return first;
    }

    // Under `lock_`.
    std::mutex lock_;
    Entries entries_;
    bool overflowed_ = false;
};

// It is made before the program's own static objects, and so outlives their destructors.
struct HIPFILE_API LastWords {
    ~LastWords()
    {
        try {
            Unreported::instance().report_losses({});
        } catch (const std::exception &error) {
            std::fprintf(stderr, "hipfile: a file is not as it was meant to be written: %s\n",
                         error.what());
        } catch (...) {
            std::fputs("hipfile: a file is not as it was meant to be written: a callback threw\n",
                       stderr);
        }
    }
};
HIPFILE_API inline LastWords last_words;

} // namespace detail

// Reports every failure so far that no call has, also those of streams and batches that are gone.
// It waits for nothing.
inline void check_failures(OnError errors = {})
{
    detail::Unreported::instance().report_all(errors);
}

} // namespace hipfile

#endif
