#include "fixtures.hpp"

template <class... T>
constexpr bool move_only = (... &&
                            (!std::is_copy_constructible_v<T> && !std::is_copy_assignable_v<T> &&
                             std::is_nothrow_move_constructible_v<T> &&
                             std::is_nothrow_move_assignable_v<T>));
static_assert(move_only<File, Buffer, Batch, Stream, hipfile::Future<void>>);
static_assert(!std::is_convertible_v<hipfile::ConstSpan, hipfile::Span>);

Test(file, a_slice_of_every_kind_of_buffer_is_read_and_written_exactly)
{
    const std::string bytes = pattern(9000);
    const Scratch source(bytes);
    for (const auto allocate : {Buffer::device, Buffer::managed, Buffer::pinned, Buffer::host}) {
        const Scratch copy;
        const Buffer buffer = allocate(bytes.size(), {});
        ASSERT_EQ(source.open().read(buffer), bytes.size());
        ASSERT_EQ(source.open().read(buffer.slice(1, 8000).slice(2, 4097), 511), 4097);
        const File output = File::create(copy.path);
        ASSERT_EQ(output.write(buffer.slice(1, 8999)), 8999);
        output.flush();
        ASSERT_EQ(output.size(), 8999);
        cr_assert(copy.bytes() ==
                  bytes.substr(1, 2) + bytes.substr(511, 4097) + bytes.substr(4100));
    }
}

Test(file, reads_are_short_at_the_end_and_empty_memory_moves_nothing)
{
    const Scratch scratch("0123456789");
    const File file = File::borrow(scratch.fd);
    std::string text = "....";
    ASSERT_EQ(file.read({text.data(), text.size()}, 8), 2);
    cr_assert(text == "89..");
    ASSERT_EQ(file.read(Buffer::device(0)), 0);
    ASSERT_EQ(file.write({nullptr, 0}), 0);
}

Test(file, an_exact_read_fails_where_the_file_ends_first)
{
    const Scratch scratch("0123456789");
    const File file = scratch.open();
    const Buffer buffer = Buffer::device(4);
    ASSERT_EQ(file.read_exact(buffer, 6), 4);
    ASSERT_EQ(file.read_exact(buffer.slice(0, 0), 99), 0);
    ASSERT_THROWS(file.read_exact(buffer, 7), std::errc::no_message_available, "after 3 of 4");
    std::error_code error;
    cr_assert(file.read_exact(buffer, 10, error) == 0 && error.value() == ENODATA);
    cr_assert(file.read_exact(buffer, -1, error) == 0 && error == std::errc::invalid_argument);
}

Test(file, create_takes_more_flags)
{
    const Scratch scratch("longer than what replaces it");
    ASSERT_THROWS(File::create(scratch.path, O_EXCL), std::errc::file_exists, "cannot open");
    ASSERT_EQ(fcntl(File::create(scratch.path, O_WRONLY).fd(), F_GETFL) & O_ACCMODE, O_WRONLY);
    ASSERT_THROWS(File::create("/dev/null", O_DIRECT), std::errc::invalid_argument, "O_DIRECT");

    scratch.replace("longer than what replaces it");
    std::error_code error;
    const File file = File::create(scratch.path, O_DIRECT, error);
    if (error == std::errc::invalid_argument)
        cr_skip_test("this file system refuses O_DIRECT");
    ASSERT_EQ(fcntl(file.fd(), F_GETFL) & (O_DIRECT | O_ACCMODE), O_DIRECT | O_RDWR);
    file.write(on_device("odd"));
    cr_assert(scratch.bytes() == "odd");
}

Test(file, create_takes_a_mode)
{
    const Scratch scratch;
    const auto mode_of = [](const File &file) {
        struct stat status;
        return fstat(file.fd(), &status) == 0 ? status.st_mode & 07777 : 0;
    };
    umask(022);
    for (const int mode : {0600, 0640, 0644, 0666, 0400, 0700, 0755}) {
        unlink(scratch.path.c_str());
        ASSERT_EQ(mode_of(File::create(scratch.path, mode)), mode & ~022);
    }
    ASSERT_EQ(mode_of(File::create(scratch.path, 0700)), 0700);
    ASSERT_THROWS(File::create(scratch.path, O_DIRECT | 0600), hipFileInvalidValue, "the mode");
#ifdef HIPFILE_DRAFT_HPP
    ASSERT_THROWS(File::create(scratch.path, 0, O_DIRECT), hipFileInvalidValue, "the mode");
    unlink(scratch.path.c_str());
    ASSERT_EQ(mode_of(File::create(scratch.path, O_EXCL, 0640)), 0640);
#endif
    unlink(scratch.path.c_str());
    ASSERT_EQ(mode_of(File::create(scratch.path, O_EXCL, {})), 0644);
}

Test(file, a_file_closes_its_own_descriptor_and_not_a_borrowed_one)
{
    const Scratch scratch;
    const int own = scratch.open().fd();
    ASSERT_EQ(fcntl(own, F_GETFD), -1);
    File::borrow(scratch.fd).flush();
    ASSERT_EQ(File::borrow(scratch.fd).fd(), scratch.fd);
    cr_assert(fcntl(scratch.fd, F_GETFD) >= 0);
}

Test(file, exceptions_carry_the_code_and_name_the_cause)
{
    const Scratch scratch("data");
    const Buffer buffer = Buffer::host(4);
    ASSERT_THROWS(File("/no/such"), std::errc::no_such_file_or_directory, "cannot open /no/such");
    ASSERT_THROWS(File(scratch.path + '\0'), std::errc::invalid_argument, "NUL");
    ASSERT_THROWS(scratch.open(O_WRONLY | O_APPEND), hipFileInvalidFileOpenFlag, "O_APPEND");
    ASSERT_THROWS(scratch.open(O_RDONLY).write(buffer), std::errc::bad_file_descriptor, "-cpp-");
    ASSERT_THROWS(scratch.open().read(buffer, -1), std::errc::invalid_argument, "-1");
    ASSERT_THROWS(File().read(buffer), hipFileHandleNotRegistered, "not open");
    ASSERT_THROWS(File().size(), std::errc::bad_file_descriptor, "not open");
    ASSERT_THROWS(buffer.slice(2, SIZE_MAX), hipFileInvalidValue, "does not fit in 4");
    ASSERT_THROWS(Buffer::device(SIZE_MAX / 2), std::errc::not_enough_memory, "device memory");
    ASSERT_THROWS(hipfile::check(hipSetDevice(999)),
                  std::error_code(hipErrorInvalidDevice, hipfile::hip_category()), "InvalidDevice");
    cr_assert(scratch.bytes() == "data");
}

Test(file, an_error_code_takes_the_place_of_the_exception_and_success_clears_it)
{
    const Scratch scratch("data");
    const Buffer buffer = Buffer::host(4);
    std::error_code error;
    cr_assert(!File(test_directory(), O_RDONLY, error));
    cr_assert(error == hipFileInvalidFileType && error.category() == hipfile::category());
    cr_assert(error.message() == hipFileGetOpErrorString(hipFileInvalidFileType));
    ASSERT_EQ(scratch.open().read(buffer, 0, error), 4);
    cr_assert(!error);
    ASSERT_EQ(scratch.open().read(buffer.slice(5, 0, error), 0, error), 0);
    cr_assert(error == hipFileInvalidValue);
}

Test(file, a_fifo_is_refused_without_waiting_for_a_writer)
{
    const Scratch scratch;
    cr_assert(unlink(scratch.path.c_str()) == 0 && mkfifo(scratch.path.c_str(), 0600) == 0);
    ASSERT_THROWS(File(scratch.path), hipFileInvalidFileType, "-cpp-");
}
