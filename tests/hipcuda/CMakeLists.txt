if(NOT TARGET hipcuda)
    add_test(NAME hipcuda COMMAND ${CMAKE_COMMAND} -E echo "skipped: no CUDA toolkit")
    set_tests_properties(hipcuda PROPERTIES SKIP_REGULAR_EXPRESSION skipped TIMEOUT 60)
    return()
endif()

include_directories(SYSTEM ${SLUICE_CUDA_INCLUDE_DIR})

add_library(mock_driver SHARED mock_driver.c)
target_link_libraries(mock_driver PRIVATE sluice_hip_headers sluice_simulated_grid ${CMAKE_DL_LIBS})
target_compile_definitions(mock_driver PRIVATE HIPCPU="$<TARGET_FILE:hipcpu>")
set_target_properties(mock_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/mock)
add_dependencies(mock_driver hipcpu)

find_file(SLUICE_CUDA_STUB libcuda.so NO_DEFAULT_PATH
          HINTS ${SLUICE_CUDA_INCLUDE_DIR}/.. PATH_SUFFIXES lib64/stubs lib/stubs)
sluice_suite(hipcuda PLAIN SOURCES hipcuda.c LIBRARIES hipcuda sluice_device sluice_base)
target_compile_definitions(test-hipcuda PRIVATE MOCK_DRIVER="$<TARGET_FILE:mock_driver>"
                           STUB_DRIVER="${SLUICE_CUDA_STUB}")
add_dependencies(test-hipcuda mock_driver)

add_test(NAME hipcuda-covers-every-program COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/covers.sh
         $<TARGET_FILE:hipcuda> ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
set_tests_properties(hipcuda-covers-every-program PROPERTIES LABELS toolchain TIMEOUT 60)

# The whole library on libhipcuda. The suite's own kernels still go straight to libhipcpu, whose
# streams the mock hands out. A sanitizer's library would have to be preloaded first.
if(SLUICE_HIP_RUNTIME STREQUAL cpu AND NOT SLUICE_SANITIZE)
    add_test(NAME stream.mock-cuda COMMAND test-stream)
    set_tests_properties(stream.mock-cuda PROPERTIES TIMEOUT 600 ENVIRONMENT
        "LD_PRELOAD=$<TARGET_FILE:hipcuda>;LD_LIBRARY_PATH=$<TARGET_FILE_DIR:mock_driver>")
endif()
