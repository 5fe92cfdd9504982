# The module `sluice`. Its files suit one compiler and one MPI, so the library is static, and no
# installed program or shared library depends on either.

if(CMAKE_Fortran_COMPILER_ID STREQUAL GNU AND CMAKE_Fortran_COMPILER_VERSION VERSION_LESS 12)
    message(STATUS "Leaving out the Fortran module: it needs gfortran 12")
    return()
endif()
list(TRANSFORM CMAKE_Fortran_IMPLICIT_LINK_DIRECTORIES APPEND /include OUTPUT_VARIABLE beside_runtime)
find_path(SLUICE_FORTRAN_BINDING_DIR ISO_Fortran_binding.h
          HINTS ${CMAKE_Fortran_IMPLICIT_INCLUDE_DIRECTORIES} ${beside_runtime})
if(NOT SLUICE_FORTRAN_BINDING_DIR)
    message(STATUS "Leaving out the Fortran module: the compiler has no ISO_Fortran_binding.h")
    return()
endif()

set(modules ${CMAKE_CURRENT_BINARY_DIR}/modules)
add_library(sluice_fortran STATIC calls.f90 info.f90 parts.f90 sluice.f90 checkpoint.c items.c parts.c)
add_library(sluice::fortran ALIAS sluice_fortran)
set_target_properties(sluice_fortran PROPERTIES
    EXPORT_NAME fortran Fortran_MODULE_DIRECTORY ${modules} C_VISIBILITY_PRESET hidden
    ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
target_include_directories(sluice_fortran INTERFACE $<BUILD_INTERFACE:${modules}>)
# That directory has the Fortran compiler's own stddef.h too, which must not be found first.
target_compile_options(sluice_fortran PRIVATE
    "$<$<COMPILE_LANGUAGE:C>:SHELL:-idirafter ${SLUICE_FORTRAN_BINDING_DIR}>")
target_link_libraries(sluice_fortran PUBLIC libsluice)

find_package(MPI QUIET COMPONENTS C)
if(MPI_C_FOUND)
    target_sources(sluice_fortran PRIVATE mpi.f90 mpi.c)
    target_include_directories(sluice_fortran SYSTEM PRIVATE
                               "$<$<COMPILE_LANGUAGE:C>:${MPI_C_INCLUDE_DIRS}>")
    # A program that uses MPI must name it after this library.
    target_link_libraries(sluice_fortran INTERFACE $<TARGET_NAME_IF_EXISTS:MPI::MPI_Fortran>)
else()
    message(STATUS "The Fortran module will take no communicator: there is no MPI")
endif()
