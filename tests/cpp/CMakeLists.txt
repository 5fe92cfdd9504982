pkg_check_modules(SECCOMP REQUIRED IMPORTED_TARGET libseccomp)

sluice_suite(cpp17 SOURCES batch.cpp draft.cpp failures.cpp file.cpp lifetime.cpp span.cpp stream.cpp
             LIBRARIES PkgConfig::SECCOMP VARIANTS callbacks)
sluice_suite(cpp20 SOURCES await.cpp guide.cpp KERNELS ${SLUICE_TEST_KERNELS} VARIANTS callbacks)
set_target_properties(test-cpp20 PROPERTIES CXX_STANDARD 20)

# Optimising the standard library's templates would double the time to build and test nothing more.
target_compile_options(test-cpp17 PRIVATE -O0)
target_compile_options(test-cpp20 PRIVATE -O0)

sluice_program(test-cpp-exit SOURCES exit.cpp)
target_compile_options(test-cpp-exit PRIVATE -O0)
add_test(NAME cpp-exit COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-exit $<TARGET_FILE:test-cpp-exit>)
set_tests_properties(cpp-exit PROPERTIES TIMEOUT 300 LABELS io)

sluice_guide_examples(test-cpp20 cpp cpp)

foreach(compiler g++ clang++)
    add_test(NAME cpp-warnings.${compiler}
             COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-warnings ${compiler}
                     -I${PROJECT_SOURCE_DIR}/include -idirafter ${SLUICE_HIP_INCLUDE_DIR}
                     -D__HIP_PLATFORM_AMD__)
    set_tests_properties(cpp-warnings.${compiler} PROPERTIES
                         LABELS toolchain TIMEOUT 300 SKIP_RETURN_CODE 77)
endforeach()

if(TARGET transform)
    add_test(NAME transform
             COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-transform $<TARGET_FILE:transform>)
    set_tests_properties(transform PROPERTIES TIMEOUT 300)
endif()
