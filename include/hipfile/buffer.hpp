// Memory for transfers: Buffer allocates it, and a Span names a range and keeps it alive.

#ifndef HIPFILE_BUFFER_HPP
#define HIPFILE_BUFFER_HPP

#include <hipfile/error.hpp>
#include <hipfile/resource.hpp>

#include <cstddef>
#include <cstdlib>
#include <memory>
#include <string>
#include <utility>

namespace hipfile
{
namespace detail
{

struct Allocation : Resource {
    Allocation() noexcept : Resource(memory)
    {
    }
    ~Allocation() override
    {
        if (registered)
            (void)hipFileBufDeregister(base);
        if (base)
            deallocate(base);
    }

    void *base = nullptr;
    void (*deallocate)(void *) = nullptr;
    bool registered = false;
};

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

// An uninitialised, registered allocation. It is freed once its spans and transfers are gone too.
class Buffer : public Span
{
public:
    Buffer() noexcept = default;
    Buffer(Buffer &&other) noexcept : Span(std::exchange<Span>(other, {}))
    {
    }
    Buffer &operator=(Buffer &&other) noexcept
    {
        Span::operator=(std::exchange<Span>(other, {}));
        return *this;
    }

    // On the current device.
    static Buffer device(std::size_t size, OnError errors = {})
    {
        return allocate(
            "device", size, errors,
            [](void **base, std::size_t bytes) { return hipMalloc(base, bytes); },
            [](void *base) { (void)hipFree(base); });
    }
    static Buffer managed(std::size_t size, OnError errors = {})
    {
        return allocate(
            "managed", size, errors,
            [](void **base, std::size_t bytes) {
                return hipMallocManaged(base, bytes, hipMemAttachGlobal);
            },
            [](void *base) { (void)hipFree(base); });
    }
    static Buffer pinned(std::size_t size, OnError errors = {})
    {
        return allocate(
            "pinned", size, errors,
            [](void **base, std::size_t bytes) { return hipHostMalloc(base, bytes, 0); },
            [](void *base) { (void)hipHostFree(base); });
    }
    // Ordinary memory, aligned for direct I/O. It needs no HIP runtime.
    static Buffer host(std::size_t size, OnError errors = {})
    {
        return allocate(
            "host", size, errors,
            [](void **base, std::size_t bytes) {
                return posix_memalign(base, 4096, bytes) == 0 ? hipSuccess : hipErrorOutOfMemory;
            },
            [](void *base) { std::free(base); });
    }

    explicit operator bool() const noexcept
    {
        return owner_ != nullptr;
    }

private:
    static Buffer allocate(const char *kind, std::size_t size, OnError errors,
                           hipError_t (*get)(void **, std::size_t), void (*put)(void *))
    {
        auto allocation = detail::Resource::make<detail::Allocation>();
        const std::size_t length = size ? size : 1; // An empty buffer has an address too.
        void *base = nullptr;
        if (const std::error_code code = detail::code_of(get(&base, length))) {
            errors.fail(code, "cannot allocate " + std::to_string(size) + " bytes of " + kind +
                                  " memory: " + code.default_error_condition().message());
            return {};
        }
        allocation->base = base;
        allocation->deallocate = put;
        allocation->registered = check(hipFileBufRegister(base, length, 0), errors);
        if (!allocation->registered)
            return {};

        Buffer buffer;
        buffer.owner_ = std::move(allocation);
        buffer.base_ = base;
        buffer.size_ = size;
        return buffer;
    }
};

} // namespace hipfile

#endif
