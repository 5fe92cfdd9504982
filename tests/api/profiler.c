/* Runs with the stand-in for librocprofiler-register on the library path, and not linked. */

#include <dlfcn.h>

#include "tests/api/asserts.h"
#include "tests/api/profiler_stand_in.h"

static const struct profiler_record *find_record(void)
{
    ASSERT_OK(hipFileGetVersion(NULL, NULL, NULL));
    void *const library = dlopen("librocprofiler-register.so.0", RTLD_LAZY | RTLD_NOLOAD);
    cr_assert(library, "libhipfile did not load the stand-in");
    return dlsym(library, "profiler_record");
}

Test(profiler, the_first_call_offers_the_table_once_and_is_itself_seen)
{
    const struct profiler_record *record = find_record();
    ASSERT_EQ(record->calls, 1);
    ASSERT_OK(hipFileDriverOpen());
    ASSERT_EQ(record->registrations, 1);
    ASSERT_EQ(record->use_count, 0);
    cr_assert_str_eq(record->handshake,
                     "hipFile rocprofiler_register_import_hipFile 700 700 1 280");
}

Test(profiler, each_function_goes_through_its_own_entry_exactly_once)
{
    const struct profiler_record *record = find_record();
    unsigned entry = 0;
#define NEXT(call)                                                                                 \
    call;                                                                                          \
    ASSERT_EQ(record->last_entry, entry++);                                                        \
    ASSERT_EQ(record->calls, entry + 1)

    NEXT(hipFileGetOpErrorString(hipFileSuccess));
    NEXT(hipFileHandleRegister(NULL, NULL));
    NEXT(hipFileHandleDeregister(NULL));
    NEXT(hipFileBufRegister(NULL, 0, 0));
    NEXT(hipFileBufDeregister(NULL));
    NEXT(hipFileRead(NULL, NULL, 0, 0, 0));
    NEXT(hipFileWrite(NULL, NULL, 0, 0, 0));
    NEXT(hipFileDriverOpen());
    NEXT(hipFileDriverClose());
    NEXT(hipFileUseCount());
    NEXT(hipFileDriverGetProperties(NULL));
    NEXT(hipFileDriverSetPollMode(false, 0));
    NEXT(hipFileDriverSetMaxDirectIOSize(0));
    NEXT(hipFileDriverSetMaxCacheSize(0));
    NEXT(hipFileDriverSetMaxPinnedMemSize(0));
    NEXT(hipFileBatchIOSetUp(NULL, 0));
    NEXT(hipFileBatchIOSubmit(NULL, 0, NULL, 0));
    NEXT(hipFileBatchIOGetStatus(NULL, 0, NULL, NULL, NULL));
    NEXT(hipFileBatchIOCancel(NULL));
    NEXT(hipFileBatchIODestroy(NULL));
    NEXT(hipFileReadAsync(NULL, NULL, NULL, NULL, NULL, NULL, NULL));
    NEXT(hipFileWriteAsync(NULL, NULL, NULL, NULL, NULL, NULL, NULL));
    NEXT(hipFileStreamRegister(NULL, 0));
    NEXT(hipFileStreamDeregister(NULL));
    NEXT(hipFileGetVersion(NULL, NULL, NULL));
    NEXT(hipFileGetParameterSizeT(0, NULL));
    NEXT(hipFileGetParameterBool(0, NULL));
    NEXT(hipFileGetParameterString(0, NULL, 0));
    NEXT(hipFileSetParameterSizeT(0, 0));
    NEXT(hipFileSetParameterBool(0, false));
    NEXT(hipFileSetParameterString(0, NULL));
    NEXT(hipFileGetStatsL1(NULL));
    NEXT(hipFileGetStatsL2(NULL));
    NEXT(hipFileGetStatsL3(NULL));
    ASSERT_EQ(entry, PROFILER_ENTRIES);
}

Test(profiler, io_works_through_the_wrappers)
{
    const struct profiler_record *record = find_record();
    struct test_file file = test_file_create(10000, O_RDONLY);
    struct test_buffer buffer = test_buffer_create(IN_DEVICE, 10000);
    for (enum test_path path = VIA_SYNC; path <= VIA_STREAM; path++) {
        const unsigned before = record->calls;
        test_buffer_refill(&buffer);
        read_and_check(path, &file, &buffer, 5000, 3, 7);
        cr_assert_gt(record->calls, before);
    }
    test_buffer_destroy(&buffer);
    test_file_destroy(&file);
}
