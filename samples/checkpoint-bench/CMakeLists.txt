find_package(MPI QUIET COMPONENTS C)
pkg_search_module(SLUICE_HDF5 QUIET IMPORTED_TARGET hdf5-mpi hdf5-openmpi)
if(NOT MPI_C_FOUND OR NOT SLUICE_HDF5_FOUND)
    message(STATUS "Leaving out checkpoint-bench: it needs MPI and parallel HDF5")
    return()
endif()

# Host memory only, and the system's allocator, as the programs that it stands for have.
add_executable(checkpoint-bench
    files.c main.c mesh.c report.c way_hdf5.c way_mpiio.c way_ring.c way_sluice.c)
target_link_libraries(checkpoint-bench PRIVATE
    sample_common MPI::MPI_C PkgConfig::SLUICE_HDF5 PkgConfig::URING)
