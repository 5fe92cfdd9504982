# Each fuzz_FORMAT.c is a suite. It also links with -fsanitize=fuzzer in place of mutate.c.
file(GLOB harnesses CONFIGURE_DEPENDS fuzz_*.c)
foreach(harness ${harnesses})
    string(REGEX REPLACE ".*/fuzz_(.*)\\.c$" "\\1" format ${harness})
    sluice_suite(fuzz-${format} PLAIN SOURCES mutate.c fuzz.c zip_writer.c ${harness}
                 LIBRARIES sluice_arrays)
endforeach()
