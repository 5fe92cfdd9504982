// A range of memory for transfers, which can keep that memory alive.

#ifndef HIPFILE_SPAN_HPP
#define HIPFILE_SPAN_HPP

#include <hipfile/error.hpp>
#include <hipfile/resource.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#if __cplusplus >= 202002L && __has_include(<span>)
#include <span>
#endif

namespace hipfile
{
namespace detail
{

class Pending;

// The user's deleter may call HIP, so it gets the care that ours do.
struct ForeignOwner : Resource {
    ForeignOwner() noexcept : Resource(memory)
    {
    }

    std::shared_ptr<const void> owner;
};

// The containers that convert to a span. A view does not own its elements.
template <class Container> struct Contiguous {
};
template <class T, class Allocator> struct Contiguous<std::vector<T, Allocator>> {
    static constexpr bool view = false;
};
template <class T, std::size_t count> struct Contiguous<std::array<T, count>> {
    static constexpr bool view = false;
};
#ifdef __cpp_lib_span
template <class T, std::size_t count> struct Contiguous<std::span<T, count>> {
    static constexpr bool view = true;
};
#endif

// `Container` is deduced from a forwarding reference, so it is a reference unless it is a
// temporary.
template <class Container>
using Element = std::remove_pointer_t<decltype(std::declval<Container &>().data())>;

template <class Container>
using IfBorrowed = std::enable_if_t<
    (Contiguous<std::decay_t<Container>>::view ||
     std::is_lvalue_reference_v<Container>)&&std::is_trivially_copyable_v<Element<Container>>,
    int>;
template <class Container>
using IfTemporary = std::enable_if_t<!Contiguous<std::remove_const_t<Container>>::view &&
                                         std::is_trivially_copyable_v<Element<Container>>,
                                     int>;
template <class T> using IfWritable = std::enable_if_t<!std::is_const_v<T>, int>;
template <class T>
using IfWide = std::enable_if_t<(sizeof(std::conditional_t<std::is_void_v<T>, char, T>) > 1), int>;

template <class T> std::size_t bytes_in(std::size_t count, OnError errors)
{
    static_assert(std::is_trivially_copyable_v<T>, "a file can only hold plain bytes");
    if (count <= SIZE_MAX / sizeof(T))
        return count * sizeof(T);
    errors.fail(hipFileInvalidValue, std::to_string(count) + " elements of " +
                                         std::to_string(sizeof(T)) + " bytes do not fit in memory");
    return 0;
}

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
    // With elements larger than a byte, {data(), size()} would move only some of them.
    template <class T, detail::IfWide<T> = 0>
    ConstSpan(const T *, std::size_t) = delete; // Use Span::elements or Span::bytes.
    template <class T, detail::IfWide<T> = 0>
    ConstSpan(const T *, std::size_t,
              std::shared_ptr<const void>) = delete; // Bytes? Cast to void *.
    // All the bytes of a std::vector, std::array or std::span. A Future of a transfer on one of the
    // first two waits for it when dropped.
    template <class Container, detail::IfBorrowed<Container> = 0>
    ConstSpan(Container &&all) noexcept // NOLINT(bugprone-forwarding-reference-overload)
        : ConstSpan(static_cast<const void *>(all.data()), all.size() * sizeof(*all.data()))
    {
        borrows_container_ = !detail::Contiguous<std::decay_t<Container>>::view;
    }
    // A temporary would be gone before a stream came to it, so the span takes it over.
    template <class Container, detail::IfTemporary<Container> = 0>
    ConstSpan(Container &&all) // NOLINT(bugprone-forwarding-reference-overload)
    {
        const auto kept = std::make_shared<Container>(std::forward<Container>(all));
        *this = {static_cast<const void *>(kept->data()), kept->size() * sizeof(*kept->data()),
                 kept};
    }

    // For a pointer of any type, these two say what the number counts.
    static ConstSpan bytes(const void *data, std::size_t size) noexcept
    {
        return {data, size};
    }
    template <class T>
    static ConstSpan elements(const T *data, std::size_t count, OnError errors = {})
    {
        return bytes(data, detail::bytes_in<T>(count, errors));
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
    friend class detail::Pending;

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
    bool borrows_container_ = false;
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
    template <class T, detail::IfWide<T> = 0, detail::IfWritable<T> = 0>
    Span(T *, std::size_t) = delete; // Use Span::elements or Span::bytes.
    template <class T, detail::IfWide<T> = 0, detail::IfWritable<T> = 0>
    Span(T *, std::size_t, std::shared_ptr<const void>) = delete; // Bytes? Cast to void *.
    // Not from a temporary vector or array: nobody could see what was read into it.
    template <class Container, detail::IfBorrowed<Container> = 0,
              detail::IfWritable<detail::Element<Container>> = 0>
    Span(Container &&all) noexcept // NOLINT(bugprone-forwarding-reference-overload)
        : ConstSpan(all)
    {
    }

    static Span bytes(void *data, std::size_t size) noexcept
    {
        return {data, size};
    }
    template <class T> static Span elements(T *data, std::size_t count, OnError errors = {})
    {
        return bytes(data, detail::bytes_in<T>(count, errors));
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
