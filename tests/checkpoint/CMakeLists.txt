pkg_check_modules(SECCOMP REQUIRED IMPORTED_TARGET libseccomp)

set(sources damage.c failures.c group.c job.c open.c overlap.c restarts.c slab.c splits.c store.c)
if(SLUICE_HIP_RUNTIME STREQUAL cpu)
    list(APPEND sources hip_calls.c)
endif()
sluice_suite(checkpoint SOURCES ${sources} LIBRARIES sluice::sluice VARIANTS threads LABELS io
             ENVIRONMENT STORED=${CMAKE_CURRENT_SOURCE_DIR})
sluice_suite(checkpoint-nodes SOURCES group.c job.c nodes.c LIBRARIES sluice::sluice sluice_test_rig)
sluice_suite(checkpoint-host PLAIN SOURCES host.c LIBRARIES sluice::sluice PkgConfig::SECCOMP)

add_executable(test-checkpoint-scale group.c scale.c)
target_link_libraries(test-checkpoint-scale PRIVATE sluice::sluice)
# Under a sanitizer, enough ranks that the list of blocks still takes several broadcasts.
if(SLUICE_SANITIZE)
    set(ranks 4096)
else()
    set(ranks 65536)
endif()
add_test(NAME checkpoint-scale COMMAND test-checkpoint-scale ${ranks})
set_tests_properties(checkpoint-scale PROPERTIES TIMEOUT 600)

# tests/samples/test_checkpoint.py starts these, since that knows how to run MPI here.
find_package(MPI QUIET COMPONENTS C)
if(MPI_C_FOUND)
    sluice_program(test-checkpoint-mpi SOURCES communicators.cpp
                   LIBRARIES sluice::sluice MPI::MPI_C)
    target_compile_definitions(test-checkpoint-mpi PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)

    # The guide's blocks of C, one after another.
    set(guide ${PROJECT_SOURCE_DIR}/docs/guides/checkpoint.md)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${guide})
    file(READ ${guide} text)
    set(examples "")
    while(text MATCHES "```c\n([^`]*)```(.*)")
        string(APPEND examples "${CMAKE_MATCH_1}")
        set(text "${CMAKE_MATCH_2}")
    endwhile()
    file(CONFIGURE OUTPUT guide.inc CONTENT "@examples@" @ONLY)
    sluice_program(test-checkpoint-guide SOURCES guide.c LIBRARIES sluice::sluice MPI::MPI_C)
    target_include_directories(test-checkpoint-guide PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
endif()
