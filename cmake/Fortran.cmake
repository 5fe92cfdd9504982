# Enables Fortran if it is wanted and there is a compiler. A wheel has no use for it.

if(NOT SLUICE_FORTRAN OR SKBUILD)
    return()
endif()
include(CheckLanguage)
check_language(Fortran)
if(NOT CMAKE_Fortran_COMPILER)
    message(STATUS "Leaving out the Fortran module: there is no compiler")
    return()
endif()
enable_language(Fortran)

set(gfortran $<COMPILE_LANG_AND_ID:Fortran,GNU>)
add_compile_options("$<${gfortran}:-std=f2018;-Wall;-Wextra;-Wimplicit-interface>")
if(SLUICE_WERROR)
    add_compile_options($<${gfortran}:-Werror>)
endif()
