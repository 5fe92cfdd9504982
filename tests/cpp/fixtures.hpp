// The C fixtures, dressed for the C++ API.

#pragma once

#include <hipfile.hpp>

#include <string>

#include "tests/support/check.h"
extern "C" {
#include "tests/support/files.h"
#include "tests/support/streams.h"
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wshadow" // In C++, linger() hides the sockets' struct linger.
#include "tests/support/process.h"
#pragma GCC diagnostic pop
}

using hipfile::Batch;
using hipfile::Buffer;
using hipfile::File;
using hipfile::Request;
using hipfile::Stream;

inline std::string pattern(std::size_t size, std::uint64_t seed = 1)
{
    std::string bytes(size, 0);
    fill_pattern(bytes.data(), size, seed);
    return bytes;
}

inline std::string bytes_in(int fd)
{
    std::string all(static_cast<std::size_t>(lseek(fd, 0, SEEK_END)), 0);
    ASSERT_EQ(pread(fd, all.data(), all.size(), 0), all.size());
    return all;
}

inline std::string bytes_at(const std::string &path)
{
    const int fd = open(path.c_str(), O_RDONLY);
    cr_assert(fd >= 0, "%s is missing", path.c_str());
    std::string all = bytes_in(fd);
    close(fd);
    return all;
}

// A file with a name, which the tests see through plain system calls.
struct Scratch {
    explicit Scratch(const std::string &bytes = "") : fd(mkstemp(path.data()))
    {
        cr_assert(fd >= 0);
        replace(bytes);
    }
    Scratch(const Scratch &) = delete;
    ~Scratch()
    {
        unlink(path.c_str());
        close(fd);
    }

    void replace(const std::string &bytes) const
    {
        ASSERT_EQ(pwrite(fd, bytes.data(), bytes.size(), 0), bytes.size());
    }
    std::string bytes() const
    {
        return bytes_in(fd);
    }
    File open(int flags = O_RDWR) const
    {
        return File(path, flags);
    }

    std::string path = test_directory() + std::string("/sluice-cpp-XXXXXX");
    int fd;
};

inline Buffer on_device(const std::string &bytes)
{
    Buffer buffer = Buffer::device(bytes.size());
    ASSERT_HIP(hipMemcpy(buffer.data(), bytes.data(), bytes.size(), hipMemcpyHostToDevice));
    ASSERT_HIP(hipStreamSynchronize(nullptr));
    return buffer;
}

inline std::string bytes_of(const hipfile::ConstSpan &span)
{
    std::string bytes(span.size(), 0);
    ASSERT_HIP(hipMemcpy(bytes.data(), span.data(), span.size(), hipMemcpyDefault));
    return bytes;
}

// Holds up a stream, which must have passed it by the time it is destroyed.
class Hold
{
public:
    explicit Hold(hipStream_t stream)
    {
        block_with_callback(&blocker_, stream);
    }
    Hold(const Hold &) = delete;
    ~Hold()
    {
        blocker_destroy(&blocker_);
    }
    void release()
    {
        blocker_release(&blocker_);
    }

private:
    blocker blocker_;
};

// A file in user space of endless 'r's. Each read first posts `begun` and takes from `allowed`.
// Writes fail with ENOSPC.
struct SlowFile {
    SlowFile()
    {
        sem_init(&begun, 0, 0);
        sem_init(&allowed, 0, 0);
        operations.read = [](void *self, char *to, size_t size, hoff_t, hipFileRDMAInfo_t *) {
            sem_post(&static_cast<SlowFile *>(self)->begun);
            sem_wait(&static_cast<SlowFile *>(self)->allowed);
            std::fill_n(to, size, 'r');
            return static_cast<ssize_t>(size);
        };
        operations.write = [](void *, const char *, size_t, hoff_t, hipFileRDMAInfo_t *) {
            errno = ENOSPC;
            return ssize_t{-1};
        };
        hipFileDescr_t description{hipFileHandleTypeUserspaceFS, {}, &operations};
        description.handle.hFile = this;
        file = File::borrow(description);
    }

    sem_t begun, allowed;
    hipFileFSOps_t operations{};
    File file;
};

#define ASSERT_THROWS(statement, condition, words)                                                 \
    assert_throws_at([&] { (void)(statement); }, condition, words, __LINE__)

template <class Condition>
void assert_throws_at(const std::function<void()> &statement, Condition condition,
                      const char *words, int line)
{
    try {
        statement();
    } catch (const hipfile::Error &error) {
        const std::string sentence = error.what();
        cr_assert(error.code() == condition && sentence.find(words) != std::string::npos,
                  "line %d threw %d: %s", line, error.code().value(), error.what());
        return;
    }
    cr_assert_fail("line %d threw nothing", line);
}
