# The consumers are built without sanitizers, and run on libhipcpu.
if(SLUICE_SANITIZE OR NOT SLUICE_INSTALL OR NOT SLUICE_HIP_RUNTIME STREQUAL cpu)
    return()
endif()

foreach(check
        a_moved_prefix_is_complete_and_names_no_build_path
        pkg_config_builds_programs_that_run
        a_fortran_program_builds_without_mpi_and_with_it
        find_package_serves_c_and_cxx_projects_in_both_spellings
        dlopen_dlclose_and_ctypes_do_io
        the_deb_names_its_dependencies_and_holds_a_working_tree
        fetch_content_builds_from_a_git_url_and_leaks_nothing)
    add_test(NAME packaging.${check} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check ${check})
    set(environment SOURCE=${PROJECT_SOURCE_DIR} BUILD=${PROJECT_BINARY_DIR}
        CC=${CMAKE_C_COMPILER} CXX=${CMAKE_CXX_COMPILER} CMAKE_GENERATOR=${CMAKE_GENERATOR}
        VERSION=${PROJECT_VERSION} FC=$<$<TARGET_EXISTS:sluice_fortran>:${CMAKE_Fortran_COMPILER}>)
    set_tests_properties(packaging.${check} PROPERTIES
        ENVIRONMENT "${environment}" LABELS packaging SKIP_RETURN_CODE 77 TIMEOUT 600)
endforeach()
