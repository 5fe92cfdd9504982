# The command links none of the libraries and no HIP runtime: it loads what it needs as it runs.

sluice_require(JANSSON jansson)

file(GLOB sources CONFIGURE_DEPENDS */*.c)
add_library(sluice_command STATIC ${sources})
target_include_directories(sluice_command PUBLIC ${PROJECT_SOURCE_DIR})
target_compile_definitions(sluice_command PUBLIC SLUICE_VERSION="${PROJECT_VERSION}")
target_link_libraries(sluice_command PUBLIC sluice_hip_headers PkgConfig::JANSSON PkgConfig::URING
                                            Threads::Threads m ${CMAKE_DL_LIBS})

add_executable(sluice main.c)
add_dependencies(sluice libsluice)
target_link_libraries(sluice PRIVATE sluice_command)
# The sanitizers bring their own allocator.
if(NOT SLUICE_SANITIZE)
    target_link_options(sluice PRIVATE LINKER:--no-as-needed)
    target_link_libraries(sluice PRIVATE PkgConfig::JEMALLOC)
endif()
add_dependencies(sluice hipfile hipcpu sluice-run)

# Its dlopen has to end in a tail call, in every build.
add_library(sluice-run SHARED run/preload/redirect.c)
target_compile_options(sluice-run PRIVATE -O2 -fno-sanitize=all)
target_link_libraries(sluice-run PRIVATE ${CMAKE_DL_LIBS})
