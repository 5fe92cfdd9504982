// Failures, as std::error_code or as an exception.

#ifndef HIPFILE_ERROR_HPP
#define HIPFILE_ERROR_HPP

#include <hipfile_ext.h>

#include <cerrno>
#include <new>
#include <stdexcept>
#include <string>
#include <system_error>

namespace hipfile
{

// For hipFileOpError_t. It is exported so that all modules of a process share one category, and is
// never destroyed, because a stream may pass while the process exits.
HIPFILE_API inline const std::error_category &category() noexcept
{
    struct Category : std::error_category {
        const char *name() const noexcept override
        {
            return "hipfile";
        }
        std::string message(int code) const override
        {
            return hipFileGetOpErrorString(static_cast<hipFileOpError_t>(code));
        }
        std::error_condition default_error_condition(int code) const noexcept override
        {
            if (code == hipFileInvalidValue)
                return std::errc::invalid_argument;
            return {code, *this};
        }
    };
    alignas(Category) static unsigned char room[sizeof(Category)];
    static const Category *const instance = new (room) Category;
    return *instance;
}

// For hipError_t. Its messages are numbers, because a callback may not ask HIP for the words.
HIPFILE_API inline const std::error_category &hip_category() noexcept
{
    struct Category : std::error_category {
        const char *name() const noexcept override
        {
            return "hip";
        }
        std::string message(int code) const override
        {
            return "HIP error " + std::to_string(code);
        }
        std::error_condition default_error_condition(int code) const noexcept override
        {
            if (code == hipErrorOutOfMemory)
                return std::errc::not_enough_memory;
            return {code, *this};
        }
    };
    alignas(Category) static unsigned char room[sizeof(Category)];
    static const Category *const instance = new (room) Category;
    return *instance;
}

} // namespace hipfile

template <> struct std::is_error_code_enum<hipFileOpError_t> : std::true_type {
};

inline std::error_code make_error_code(hipFileOpError_t code) noexcept
{
    return {code, hipfile::category()};
}

namespace hipfile
{

// what() is one sentence with the cause and the values.
class HIPFILE_API Error : public std::system_error
{
public:
    Error(std::error_code failure, const std::string &sentence)
        : std::system_error(failure), sentence_(sentence)
    {
    }
    const char *what() const noexcept override
    {
        return sentence_.what();
    }

private:
    std::runtime_error sentence_; // Copies without throwing, which std::string does not.
};

// The last parameter of whatever can fail. Left out, a failure throws Error. Given an error_code,
// the call sets or clears that instead, and returns zero or an empty object if it failed.
class OnError
{
public:
    OnError() noexcept = default;
    OnError(std::error_code &code) noexcept : code_(&code)
    {
        code.clear();
    }

    bool throws() const noexcept
    {
        return !code_;
    }
    bool failed() const noexcept
    {
        return code_ && *code_;
    }
    void fail(std::error_code code, const std::string &sentence) const
    {
        if (!code_)
            throw Error(code, sentence);
        *code_ = code;
    }

private:
    std::error_code *code_ = nullptr;
};

namespace detail
{

inline std::error_code code_of(hipError_t error) noexcept
{
    return {error, hip_category()};
}

inline std::error_code code_of(hipFileError_t error) noexcept
{
    return IS_HIP_DRV_ERR(error) ? code_of(error.hip_drv_err) : make_error_code(error.err);
}

// For a byte count, a negated errno or a negated hipFileOpError_t.
inline std::error_code code_of_result(ssize_t result) noexcept
{
    if (result >= 0)
        return {};
    return {static_cast<int>(-result),
            IS_HIPFILE_ERR(result) ? category() : std::system_category()};
}

// A read that had to be whole met the end of the file.
inline std::error_code code_of_short_read() noexcept
{
    return {ENODATA, std::system_category()};
}

inline std::string ends_after(std::size_t bytes, std::size_t wanted)
{
    return "the file ends after " + std::to_string(bytes) + " of " + std::to_string(wanted) +
           " bytes";
}

inline void fail_errno(OnError errors, const char *verb, const std::string &name)
{
    const std::error_code code(errno, std::system_category());
    errors.fail(code, std::string("cannot ") + verb + " " + name + ": " + code.message());
}

} // namespace detail

// These two put the result of a C call on the same footing. They return whether it succeeded.
inline bool check(hipFileError_t error, OnError errors = {})
{
    if (error.err != hipFileSuccess)
        errors.fail(detail::code_of(error), hipFileExtLastErrorMessage());
    return error.err == hipFileSuccess;
}

inline bool check(hipError_t error, const char *what = "a HIP call", OnError errors = {})
{
    if (error != hipSuccess)
        errors.fail(detail::code_of(error),
                    what + std::string(" failed: ") + hipGetErrorName(error));
    return error == hipSuccess;
}

} // namespace hipfile

#endif
