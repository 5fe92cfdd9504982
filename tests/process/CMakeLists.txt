sluice_program(test-endings SOURCES endings.c)
# It must not link hipfile, or dlclose would have nothing to do.
add_executable(test-unload unload.c)
target_link_libraries(test-unload PRIVATE sluice_hip_headers ${SLUICE_HIP_LIBRARY} ${CMAKE_DL_LIBS})
target_compile_definitions(test-unload PRIVATE LIBRARY="$<TARGET_FILE:hipfile>")

sluice_suite(process SOURCES close_test.c exit_test.c fork_test.c threads_test.c
             LIBRARIES sluice_test_rig VARIANTS threads)
sluice_program(test-last-words-program SOURCES last_words.c)
sluice_suite(last-words SOURCES last_words_test.c LIBRARIES sluice_test_rig VARIANTS threads)
add_dependencies(test-last-words test-last-words-program)
sluice_program(test-unfinished-program SOURCES unfinished.c)
sluice_suite(unfinished SOURCES unfinished_test.c LIBRARIES sluice_test_rig VARIANTS callbacks)
add_dependencies(test-unfinished test-unfinished-program)
sluice_suite(small-stacks SOURCES small_stacks_test.c VARIANTS threads callbacks)
add_dependencies(test-process test-endings test-unload)

sluice_program(test-dead-frame SOURCES dead_frame.c LIBRARIES Threads::Threads)
sluice_program(test-last-io SOURCES last_io.c)
sluice_suite(early-drain SOURCES early_drain_test.c LIBRARIES sluice_test_rig LABELS io)
add_dependencies(test-early-drain test-dead-frame test-last-io)
# It links no runtime. A second copy of libhipcpu plays the one that is installed.
set(rocm ${CMAKE_CURRENT_BINARY_DIR}/rocm)
add_custom_command(OUTPUT ${rocm}/lib/libamdhip64.so.7 DEPENDS hipcpu
                   COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_FILE:hipcpu> ${rocm}/lib/libamdhip64.so.7)
sluice_suite(late-runtime PLAIN SOURCES late_runtime_test.c ${rocm}/lib/libamdhip64.so.7
             LIBRARIES libsluice hipfile sluice_hip_headers)
target_compile_definitions(test-late-runtime PRIVATE ROCM="${rocm}" HIPCPU="$<TARGET_FILE:hipcpu>")
