# sluice_program(NAME SOURCES file... [KERNELS file.hip...] [LIBRARIES library...])
#
# An executable that links hipfile, the HIP runtime named by SLUICE_HIP_RUNTIME, and jemalloc.
function(sluice_program name)
    cmake_parse_arguments(ARG "" "" "SOURCES;KERNELS;LIBRARIES" ${ARGN})
    add_executable(${name} ${ARG_SOURCES} ${ARG_KERNELS})
    set_source_files_properties(${ARG_KERNELS} PROPERTIES LANGUAGE CXX)
    target_link_libraries(${name} PRIVATE sluice_hip_headers hipfile hipcpu ${ARG_LIBRARIES})
    # The sanitizers bring their own allocator.
    if(NOT SLUICE_SANITIZE)
        target_link_libraries(${name} PRIVATE PkgConfig::JEMALLOC)
    endif()
endfunction()
