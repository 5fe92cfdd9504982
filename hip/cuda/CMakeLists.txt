# libhipcuda needs no CUDA toolkit to build, and only the NVIDIA driver to run.

set(kernel ${CMAKE_CURRENT_SOURCE_DIR}/copy_kernel.ptx)
set_source_files_properties(kernels.c PROPERTIES OBJECT_DEPENDS ${kernel}
                            COMPILE_DEFINITIONS COPY_KERNEL_PATH="${kernel}")

add_library(hipcuda SHARED contexts.c copies.c devices.c driver.c errors.c graphs.c kernels.c
                           memory.c streams.c virtual.c)
target_include_directories(hipcuda PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(hipcuda PRIVATE $<BUILD_INTERFACE:sluice_hip_headers> Threads::Threads
                      ${CMAKE_DL_LIBS})
target_link_options(hipcuda PRIVATE LINKER:-z,nodelete LINKER:-Bsymbolic-functions)
# Clang leaves a sanitizer's symbols for the executable to define.
if(NOT SLUICE_SANITIZE)
    target_link_options(hipcuda PRIVATE LINKER:--no-undefined)
endif()
# libhipfile looks for it beside itself.
add_dependencies(hipfile hipcuda)
