# The tests alone use a CUDA toolkit, if there is one.
if(SLUICE_NVCC)
    file(REAL_PATH ${SLUICE_NVCC} nvcc)
    cmake_path(GET nvcc PARENT_PATH bin)
endif()
find_path(SLUICE_CUDA_INCLUDE_DIR cudaTypedefs.h HINTS ${bin}/../include)
find_file(SLUICE_CUDA_STUB libcuda.so NO_DEFAULT_PATH
          HINTS ${SLUICE_CUDA_INCLUDE_DIR}/.. PATH_SUFFIXES lib64/stubs lib/stubs)
if(SLUICE_CUDA_INCLUDE_DIR)
    add_executable(test-hipcuda-abi abi.c)
    target_include_directories(test-hipcuda-abi SYSTEM PRIVATE ${SLUICE_CUDA_INCLUDE_DIR})
    add_test(NAME hipcuda-abi COMMAND test-hipcuda-abi)
    set_tests_properties(hipcuda-abi PROPERTIES TIMEOUT 60)
endif()
find_package(Python3 REQUIRED COMPONENTS Interpreter)
add_test(NAME hipcuda-toolkit COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/toolkit.py
         ${SLUICE_HIP_INCLUDE_DIR} ${SLUICE_NVCC} ${SLUICE_CUDA_INCLUDE_DIR})
set_tests_properties(hipcuda-toolkit PROPERTIES LABELS toolchain TIMEOUT 600)

function(add_mock name runtime)
    add_library(${name} SHARED mock_driver.c)
    target_link_libraries(${name} PRIVATE sluice_hip_headers sluice_simulated_grid ${CMAKE_DL_LIBS})
    target_compile_definitions(${name} PRIVATE HIPCPU="$<TARGET_FILE:${runtime}>")
    set_target_properties(${name} PROPERTIES OUTPUT_NAME cuda SOVERSION 1
                          LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${name})
    add_dependencies(${name} ${runtime})
endfunction()
add_mock(mock_driver hipcpu)

# This one works on a libhipcpu that the library does not take for the process's runtime.
add_library(unmarked_hipcpu MODULE $<TARGET_OBJECTS:hipcpu>)
target_link_libraries(unmarked_hipcpu PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(unmarked_hipcpu PRIVATE LINKER:-Bsymbolic
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/unmarked.map)
set_target_properties(unmarked_hipcpu PROPERTIES LINKER_LANGUAGE C
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_mock(lone_driver unmarked_hipcpu)
sluice_suite(cuda-program PLAIN SOURCES cuda_program.c LIBRARIES hipfile)
target_compile_definitions(test-cuda-program PRIVATE MOCK_DRIVER="$<TARGET_FILE:lone_driver>"
                           HIPCUDA="$<TARGET_FILE:hipcuda>")
add_dependencies(test-cuda-program lone_driver)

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
