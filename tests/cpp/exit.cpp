// test-cpp-exit MEMORY PATH: returns from main with a write of 'x's queued behind a slow callback.

#include <hipfile.hpp>

#include <thread>

int main(int, char **argv)
try {
    // It runs after the destructors of what is made from here on, as a late callback may.
    std::atexit([] { (void)make_error_code(hipFileDriverClosing).message(); });
    (void)hipfile::category();

    const std::string memory = argv[1];
    const bool fails = memory == "unwritable";
    const hipfile::File file(argv[2], (fails ? O_RDONLY : O_RDWR) | O_CREAT);
    hipfile::Stream stream;
    // Made after the stream, so that it is the first to be freed.
    std::vector<char> bytes(100000, 'x');
    // Freeing one that no operation holds would wait for the stream.
    hipfile::Buffer buffer;
    if (memory == "device" || memory == "late") {
        buffer = hipfile::Buffer::device(bytes.size());
        hipfile::check(hipMemcpy(buffer.data(), bytes.data(), bytes.size(), hipMemcpyHostToDevice));
    }

    stream.call([] { std::this_thread::sleep_for(std::chrono::milliseconds(100)); });
    if (memory == "borrowed" || fails)
        stream.write(file, bytes);
    else if (memory == "moved")
        stream.write(file, std::move(bytes));
    else if (memory == "device")
        stream.write(file, buffer);
    else if (memory == "batch")
        stream.submit({hipfile::Request::write(file, std::move(bytes))});
    else if (memory == "late")
        stream.write_late(file, buffer, [](hipfile::Extent &) {});
} catch (const std::exception &error) {
    std::puts(error.what());
    return 1;
}
