# tests/samples/test_fortran.py runs these, since it knows how to start MPI here.
if(NOT TARGET fortran-heat)
    return()
endif()
find_package(MPI REQUIRED COMPONENTS Fortran)

add_library(fortran_checks OBJECT checks.f90)
target_link_libraries(fortran_checks PUBLIC sluice::fortran)

add_executable(test-fortran alone.f90)
target_link_libraries(test-fortran PRIVATE fortran_checks)

add_executable(test-fortran-mpi ranks.f90)
target_link_libraries(test-fortran-mpi PRIVATE fortran_checks MPI::MPI_Fortran)
sluice_guide_examples(test-fortran-mpi fortran fortran)
