sluice_suite(conformance SOURCES common.c events.c graphs.c memory.c rocm.c streams.c
             ${PROJECT_SOURCE_DIR}/tests/support/waiting.c
             KERNELS ${SLUICE_TEST_KERNELS} VARIANTS rocm-6 LABELS io)

# A sanitizer's library would have to be preloaded first.
if(SLUICE_HIP_RUNTIME STREQUAL cpu AND NOT SLUICE_SANITIZE)
    add_test(NAME conformance.mock-cuda COMMAND test-conformance)
    set_tests_properties(conformance.mock-cuda PROPERTIES TIMEOUT 600 ENVIRONMENT
        "LD_PRELOAD=$<TARGET_FILE:hipcuda>;LD_LIBRARY_PATH=$<TARGET_FILE_DIR:mock_driver>")
endif()
