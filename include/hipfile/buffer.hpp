// Allocating and registering memory for transfers.

#ifndef HIPFILE_BUFFER_HPP
#define HIPFILE_BUFFER_HPP

#include <hipfile/error.hpp>
#include <hipfile/resource.hpp>
#include <hipfile/span.hpp>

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

} // namespace detail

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
