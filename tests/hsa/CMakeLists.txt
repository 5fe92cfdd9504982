# The software GPU. With SLUICE_HIP_RUNTIME=hsa, programs link AMD's runtime on top of it. Other
# builds only define the targets, for the linter.

set(SLUICE_ROCM_PREFIX /usr CACHE PATH "The ROCm whose runtime SLUICE_HIP_RUNTIME=hsa uses")
set(directory ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/rocm)
set(major 6)

if(SLUICE_HIP_RUNTIME STREQUAL hsa)
    find_library(runtime amdhip64 PATHS ${SLUICE_ROCM_PREFIX}/lib
                 ${SLUICE_ROCM_PREFIX}/lib/${CMAKE_LIBRARY_ARCHITECTURE}
                 NO_DEFAULT_PATH NO_CACHE REQUIRED)
    file(REAL_PATH ${runtime} runtime)
    cmake_path(GET runtime PARENT_PATH rocm_libraries)
    string(REGEX REPLACE ".*\\.so\\.([0-9]+).*" "\\1" major ${runtime})

    # The runtime looks beside itself first, so a copy of it goes beside the device, with links to
    # what else it needs of its own installation.
    set(copy ${directory}/libamdhip64.so.${major})
    configure_file(${runtime} ${copy} COPYONLY)
    if(NOT SLUICE_ROCM_PREFIX STREQUAL /usr)
        foreach(name hiprtc hiprtc-builtins numa stdc++ gcc_s)
            file(GLOB files RELATIVE ${rocm_libraries} ${rocm_libraries}/lib${name}.so.?)
            foreach(file ${files})
                file(CREATE_LINK ${rocm_libraries}/${file} ${directory}/${file} SYMBOLIC)
            endforeach()
        endforeach()
    endif()
endif()

add_library(soft_gpu SHARED EXCLUDE_FROM_ALL agents.c code.c copies.c kernels.c machine.c memory.c
            queues.c regions.c signals.c unsupported.c virtual.c ../device/simulated_grid.cpp)
target_include_directories(soft_gpu SYSTEM PRIVATE ${SLUICE_HIP_INCLUDE_DIR})
target_compile_definitions(soft_gpu PRIVATE ROCM_MAJOR=${major})
# The copy kernel reads whole words around its source, which AddressSanitizer would object to.
set_source_files_properties(../device/simulated_grid.cpp PROPERTIES
                            COMPILE_OPTIONS "-O2;-fno-strict-aliasing;-fno-sanitize=all")
target_compile_options(soft_gpu PRIVATE -Wno-unused-parameter)
target_link_options(soft_gpu PRIVATE LINKER:-z,nodelete LINKER:-Bsymbolic
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_libraries(soft_gpu PRIVATE Threads::Threads)
set_target_properties(soft_gpu PROPERTIES OUTPUT_NAME hsa-runtime64 SOVERSION 1
                      LIBRARY_OUTPUT_DIRECTORY ${directory} BUILD_RPATH ${directory})

# The cache takes the compiler library's name, so it has to depend on the real one by its path. The
# linker records that path when it is the name of a library that it is given.
pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET libxxhash)
set(real_compiler ${rocm_libraries}/libamd_comgr.so.2)
set(cache ${CMAKE_CURRENT_BINARY_DIR}/compiled)
file(MAKE_DIRECTORY ${cache})
file(CONFIGURE OUTPUT empty.c CONTENT "")
add_library(compiler_path SHARED EXCLUDE_FROM_ALL ${CMAKE_CURRENT_BINARY_DIR}/empty.c)
target_link_options(compiler_path PRIVATE LINKER:-soname,${real_compiler})
set_target_properties(compiler_path PROPERTIES NO_SONAME ON
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_library(compiler_cache SHARED EXCLUDE_FROM_ALL compiler_cache.c)
target_compile_definitions(compiler_cache PRIVATE CACHE="${cache}" REAL_COMPILER="${real_compiler}")
target_link_options(compiler_cache PRIVATE
                    LINKER:--no-as-needed,$<TARGET_FILE:compiler_path>,--as-needed
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/compiler_cache.map)
target_link_libraries(compiler_cache PRIVATE PkgConfig::XXHASH ${CMAKE_DL_LIBS})
set_target_properties(compiler_cache PROPERTIES OUTPUT_NAME amd_comgr SOVERSION 2
                      LIBRARY_OUTPUT_DIRECTORY ${directory})
add_dependencies(compiler_cache compiler_path)

if(NOT SLUICE_HIP_RUNTIME STREQUAL hsa)
    add_library(soft_gpu_users OBJECT EXCLUDE_FROM_ALL backlog.c device_test.c dispatch_test.c
                launch.hip packets.c)
    set_source_files_properties(launch.hip PROPERTIES LANGUAGE CXX)
    target_link_libraries(soft_gpu_users PRIVATE sluice_hip_headers)
    return()
endif()

add_dependencies(soft_gpu compiler_cache)
add_library(amd_on_soft_gpu INTERFACE)
target_link_libraries(amd_on_soft_gpu INTERFACE ${copy} soft_gpu)
target_compile_definitions(amd_on_soft_gpu INTERFACE SOFT_GPU)
# An RPATH, unlike a RUNPATH, also gives the program's other libraries ROCm's newer libstdc++.
target_link_options(amd_on_soft_gpu INTERFACE LINKER:--disable-new-dtags
                    LINKER:--allow-shlib-undefined)

add_custom_command(OUTPUT launch.o DEPENDS launch.hip soft_gpu.h VERBATIM
                   COMMAND ${CMAKE_COMMAND} -E env HIP_PLATFORM=amd ${SLUICE_HIPCC} ${kernel_options}
                           --offload-arch=gfx90a -fPIC -c ${CMAKE_CURRENT_SOURCE_DIR}/launch.hip
                           -o launch.o)
add_library(soft_gpu_launch STATIC launch.o)
set_target_properties(soft_gpu_launch PROPERTIES LINKER_LANGUAGE CXX)
target_link_libraries(soft_gpu_launch PUBLIC amd_on_soft_gpu)

sluice_suite(soft-gpu SOURCES device_test.c dispatch_test.c KERNELS ${SLUICE_TEST_KERNELS})

foreach(name backlog packets)
    sluice_program(test-${name} SOURCES ${name}.c)
    add_test(NAME ${name} COMMAND test-${name})
    set_tests_properties(${name} PROPERTIES TIMEOUT 120)
endforeach()
