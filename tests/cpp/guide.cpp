// The examples of docs/guides/cpp.md, as the build has cut them out of it.

#include "fixtures.hpp"
#include "task.hpp"

#include <csignal>
#include <sys/resource.h>

#include "tests/support/kernels.h"

static void launch_scale(float *values, std::size_t size, hipStream_t stream)
{
    launch_add(values, values, size, 1, stream);
}

#include "cpp.inc"

Test(guide, scale_file_writes_what_the_kernel_made)
{
    const Scratch from("abcdefgh"), to("longer than the input");
    scale_file(from.path, to.path);
    cr_assert(bytes_at(to.path) == "bcdefghi");
}

Test(guide, scale_file_may_replace_its_input)
{
    const Scratch both("abcdefgh");
    scale_file(both.path, both.path);
    cr_assert(bytes_at(both.path) == "bcdefghi");
}

Test(guide, load_floats_reads_them_all)
{
    const Scratch scratch;
    const std::vector<float> values = {1.5F, -2, 3};
    scratch.open().write(values);
    cr_assert(load_floats(scratch.open()) == values);
}

Test(guide, read_record_follows_the_header)
{
    const Scratch scratch(std::string(16, 0) + "..record..");
    const File file = scratch.open();
    file.write(std::array<std::uint64_t, 2>{18, 6});
    const Buffer record = on_device("________");
    Stream stream;
    ASSERT_EQ(read_record(stream, file, record).get(), 6);
    cr_assert(bytes_of(record) == "record__");
}

Test(guide, error_codes_tell_the_causes_apart)
{
    cr_assert(is_absent_or_no_file("/no/such") && is_absent_or_no_file(test_directory()));
    cr_assert(!is_absent_or_no_file(Scratch().path));
}

Test(guide, save_throws_and_keeps_the_old_file_if_only_a_quarter_is_written)
{
    const Scratch scratch;
    std::error_code refusal;
    if (!File(scratch.path, O_RDWR | O_DIRECT, refusal))
        cr_skip_test("this file system refuses O_DIRECT");
    const std::string bytes = pattern(1 << 20);
    const Buffer weights = on_device(bytes);
    Stream stream;
    save(stream, scratch.path, weights);
    cr_assert(bytes_at(scratch.path) == bytes);

    const rlimit quarter{1 << 18, 1 << 18};
    std::signal(SIGXFSZ, SIG_IGN);
    ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &quarter), 0);
    ASSERT_THROWS(save(stream, scratch.path, weights), std::errc::file_too_large, "cannot write");
    cr_assert(bytes_at(scratch.path) == bytes);
}

Test(guide, checkpoint_writes_and_flushes)
{
    const Scratch scratch;
    const File file = scratch.open();
    Stream stream;
    std::error_code error = hipFileInternalError;
    checkpoint(stream, file, on_device("weights"), error).join();
    cr_assert(!error && scratch.bytes() == "weights");
}
