pkg_check_modules(XXHASH QUIET IMPORTED_TARGET libxxhash>=0.8)
if(NOT XXHASH_FOUND)
    message(STATUS "Leaving out mpi-checkpoint: it needs xxHash 0.8")
    return()
endif()

add_library(sample_checkpoint STATIC format.c)
target_link_libraries(sample_checkpoint PUBLIC sample_base PkgConfig::XXHASH)

find_package(MPI QUIET COMPONENTS C)
if(NOT MPI_C_FOUND)
    message(STATUS "Leaving out mpi-checkpoint: it needs MPI")
    return()
endif()

sluice_program(mpi-checkpoint
    SOURCES arrays.c checkpoint.c main.c options.c ranks.c store.c
    KERNELS step.hip
    LIBRARIES sample_checkpoint sample_common MPI::MPI_C)
