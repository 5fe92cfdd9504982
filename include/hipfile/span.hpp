// A range of memory for transfers, which can keep that memory alive.

#ifndef HIPFILE_SPAN_HPP
#define HIPFILE_SPAN_HPP

#include <hipfile/error.hpp>
#include <hipfile/resource.hpp>

#include <cstddef>
#include <memory>
#include <string>
#include <utility>

namespace hipfile
{
namespace detail
{

// The user's deleter may call HIP, so it gets the care that ours do.
struct ForeignOwner : Resource {
    ForeignOwner() noexcept : Resource(memory)
    {
    }

    std::shared_ptr<const void> owner;
};

} // namespace detail

// A range of any kind of memory that may be written to a file.
class ConstSpan
{
public:
    ConstSpan() noexcept = default;
    // Memory of the caller's, which must outlive the transfers that use it.
    ConstSpan(const void *data, std::size_t size) noexcept
        : base_(const_cast<void *>(data || size ? data : "")), size_(size)
    {
    }
    // Memory that lives as long as `owner`, of which transfers keep a share.
    ConstSpan(const void *data, std::size_t size, std::shared_ptr<const void> owner)
        : ConstSpan(data, size)
    {
        auto foreign = detail::Resource::make<detail::ForeignOwner>();
        foreign->owner = std::move(owner);
        owner_ = std::move(foreign);
    }
    // There is no move, which would leave an address behind without its owner.
    ConstSpan(const ConstSpan &) noexcept = default;
    ConstSpan &operator=(const ConstSpan &) noexcept = default;

    template <class T = void> const T *data() const noexcept
    {
        return static_cast<const T *>(static_cast<void *>(static_cast<char *>(base_) + offset_));
    }
    std::size_t size() const noexcept
    {
        return size_;
    }
    ConstSpan slice(std::size_t offset, std::size_t size, OnError errors = {}) const
    {
        ConstSpan part = *this;
        part.narrow(offset, size, errors);
        return part;
    }
    bool contains(std::size_t offset, std::size_t size) const noexcept
    {
        return offset <= size_ && size <= size_ - offset;
    }

    // What the C API takes as `base` and `buffer_offset`.
    void *native_base() const noexcept
    {
        return base_;
    }
    hoff_t native_offset() const noexcept
    {
        return static_cast<hoff_t>(offset_);
    }

protected:
    void narrow(std::size_t offset, std::size_t size, OnError errors)
    {
        if (!contains(offset, size)) {
            errors.fail(hipFileInvalidValue, "a slice of " + std::to_string(size) + " bytes at " +
                                                 std::to_string(offset) + " does not fit in " +
                                                 std::to_string(size_));
            *this = {};
            return;
        }
        offset_ += offset;
        size_ = size;
    }

    std::shared_ptr<detail::Resource> owner_;
    void *base_ = nullptr;
    std::size_t offset_ = 0;
    std::size_t size_ = 0;
};

// A range that may also be read into.
class Span : public ConstSpan
{
public:
    Span() noexcept = default;
    Span(void *data, std::size_t size) noexcept : ConstSpan(data, size)
    {
    }
    Span(void *data, std::size_t size, std::shared_ptr<const void> owner)
        : ConstSpan(data, size, std::move(owner))
    {
    }

    template <class T = void> T *data() const noexcept
    {
        return const_cast<T *>(ConstSpan::data<T>());
    }
    Span slice(std::size_t offset, std::size_t size, OnError errors = {}) const
    {
        Span part = *this;
        part.narrow(offset, size, errors);
        return part;
    }
};

} // namespace hipfile

#endif
