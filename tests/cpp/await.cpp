#include "fixtures.hpp"

#include <thread>

namespace
{

// Starts at once, and stays until it is destroyed.
struct Task {
    struct promise_type {
        Task get_return_object()
        {
            return Task(std::coroutine_handle<promise_type>::from_promise(*this));
        }
        std::suspend_never initial_suspend() noexcept
        {
            return {};
        }
        auto final_suspend() noexcept
        {
            struct Announce : std::suspend_always {
                void await_suspend(std::coroutine_handle<promise_type> self) const noexcept
                {
                    sem_post(&self.promise().finished);
                }
            };
            return Announce{};
        }
        void return_void()
        {
        }
        void unhandled_exception()
        {
            std::terminate();
        }

        promise_type()
        {
            sem_init(&finished, 0, 0);
        }
        sem_t finished;
    };

    explicit Task(std::coroutine_handle<promise_type> coroutine) : handle(coroutine)
    {
    }
    Task(Task &&other) noexcept : handle(std::exchange(other.handle, {}))
    {
    }
    ~Task()
    {
        if (handle)
            handle.destroy();
    }
    void join() const
    {
        sem_wait(&handle.promise().finished);
    }

    std::coroutine_handle<promise_type> handle;
};

std::string thread_name()
{
    char name[16] = "";
    pthread_getname_np(pthread_self(), name, sizeof name);
    return name;
}

struct Place {
    std::string thread;
    int device = -1;
    hipError_t hip = hipErrorUnknown;
};

Task note_place(hipfile::Future<void> future, Place &place)
{
    co_await future;
    place.thread = thread_name();
    (void)hipGetDevice(&place.device);
    place.hip = hipDeviceSynchronize();
}

Task copy(Stream &stream, const File &from, const File &to, hoff_t offset, std::size_t &moved)
{
    const Buffer buffer = Buffer::host(300);
    const std::vector<Request> second = {Request::read(from, buffer.slice(100, 100), offset + 100)};
    const auto third = [offset](hipfile::Extent &extent) { extent = {100, offset + 200, 200}; };
    moved = co_await stream.read_ahead(from, buffer.slice(0, 100), offset);
    moved += (co_await stream.submit(second)).at(0).bytes;
    moved += co_await stream.read_late(from, buffer, third);
    moved += co_await stream.write(to, buffer, offset);
}

Task fail_twice(Stream &stream, const File &file, const Buffer &buffer, std::error_code &thrown,
                std::error_code &stored)
{
    try {
        co_await stream.write(file, buffer);
    } catch (const hipfile::Error &error) {
        thrown = error.code();
    }
    co_await into(stored, stream.write(file, buffer));
}

} // namespace

Test(await, a_coroutine_resumes_on_its_device_and_where_hip_may_be_called)
{
    setenv("HIPCPU_DEVICES", "2", 1);
    int devices = 0;
    ASSERT_HIP(hipGetDeviceCount(&devices));
    ASSERT_HIP(hipSetDevice(devices - 1));
    const Scratch scratch;
    Stream stream;
    Hold hold(stream);
    Place place;
    const Task task = note_place(stream.flush(scratch.open()), place);
    cr_assert(place.thread.empty());
    hold.release();
    task.join();
    cr_assert(place.thread == "hipfile-resume" && place.device == devices - 1);
    ASSERT_HIP(place.hip);
    while (count_threads("hipfile-resume") > 0)
        std::this_thread::yield();
}

Test(await, a_finished_future_does_not_suspend_unless_it_is_awaited_in_a_callback)
{
    Stream stream;
    auto first = stream.call([] {}), second = stream.call([] {});
    stream.synchronize();
    Place here, elsewhere;
    note_place(std::move(first), here);
    cr_assert(here.thread == thread_name());

    std::optional<Task> task;
    stream.call([&] { task.emplace(note_place(std::move(second), elsewhere)); }).get();
    task->join();
    cr_assert(elsewhere.thread == "hipfile-resume");
}

Test(await, many_coroutines_await_every_kind_of_transfer)
{
    constexpr int count = 40;
    const Scratch source(pattern(count * 300)), target;
    const File from = source.open(), to = target.open();
    Stream streams[3];
    std::size_t moved[count] = {};
    std::vector<Task> tasks;
    tasks.reserve(count);
    for (int i = 0; i < count; i++)
        tasks.push_back(copy(streams[i % 3], from, to, i * 300, moved[i]));
    for (const Task &task : tasks)
        task.join();
    cr_assert(std::count(moved, moved + count, 600) == count && target.bytes() == source.bytes());
}

Test(await, a_failure_is_thrown_in_the_coroutine_or_stored)
{
    SlowFile full;
    const Buffer buffer = Buffer::host(1);
    Stream stream;
    std::error_code thrown, stored;
    fail_twice(stream, full.file, buffer, thrown, stored).join();
    cr_assert(thrown == std::errc::no_space_on_device && stored == thrown);
    stream.synchronize();
}

Test(await, a_coroutine_destroyed_while_it_waits_is_not_resumed)
{
    Stream stream;
    Hold hold(stream);
    Place destroyed, kept;
    note_place(stream.call([] {}), destroyed);
    const Task task = note_place(stream.call([] {}), kept);
    hold.release();
    task.join();
    cr_assert(destroyed.thread.empty() && !kept.thread.empty());
}
