# What other projects consume: target names, the installed tree, its package files, and the .deb.
# Every installed path is relative to another, so the tree can be moved.

set(libraries hipfile)
foreach(runtime hipcpu hipcuda)
    if(TARGET ${runtime})
        list(APPEND libraries ${runtime})
        target_link_libraries(${runtime} INTERFACE $<BUILD_INTERFACE:sluice_hip_headers>)
        if(NOT PROJECT_IS_TOP_LEVEL AND NOT SLUICE_INSTALL)
            set_target_properties(${runtime} PROPERTIES EXCLUDE_FROM_ALL ON)
        endif()
        # libhipfile uses the runtime that is loaded, so the linker must keep one that the program
        # never calls itself.
        target_link_options(${runtime} INTERFACE
            "LINKER:--push-state,--no-as-needed,$<TARGET_FILE:hip::${runtime}>,--pop-state")
    endif()
endforeach()
foreach(library ${libraries})
    add_library(hip::${library} ALIAS ${library})
endforeach()

if(NOT SLUICE_INSTALL)
    return()
endif()

# Clients such as fio look in PREFIX/lib, where GNUInstallDirs might choose lib64.
if(PROJECT_IS_TOP_LEVEL AND NOT DEFINED CMAKE_INSTALL_LIBDIR AND
   NOT CMAKE_INSTALL_PREFIX MATCHES "^/usr/?$")
    set(CMAKE_INSTALL_LIBDIR lib CACHE PATH "Where libraries go, below the prefix")
endif()
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/hipfile)
set(generated ${PROJECT_BINARY_DIR}/package)

install(TARGETS ${libraries} EXPORT hipfile-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS libsluice EXPORT sluice-targets)
if(TARGET sluice_fortran)
    # A module file suits one compiler, as a library suits one machine.
    set(module_dir ${CMAKE_INSTALL_LIBDIR}/sluice/fortran)
    get_target_property(modules sluice_fortran Fortran_MODULE_DIRECTORY)
    install(TARGETS sluice_fortran EXPORT sluice-targets INCLUDES DESTINATION ${module_dir})
    install(DIRECTORY ${modules}/ DESTINATION ${module_dir} FILES_MATCHING PATTERN *.mod)
    configure_file(cmake/fortran.pc.in ${generated}/sluice-fortran.pc @ONLY)
    install(FILES ${generated}/sluice-fortran.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endif()
install(DIRECTORY include/ TYPE INCLUDE)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/sluice RENAME copyright)
if(TARGET sluice)
    file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
    set_property(TARGET sluice APPEND PROPERTY INSTALL_RPATH $ORIGIN/${bin_to_lib})
    install(TARGETS sluice sluice-run)
    install(FILES tools/sluice.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()

# find_package tries the lower-case name whatever the spelling, so one file serves hipFile too.
install(EXPORT hipfile-targets NAMESPACE hip:: DESTINATION ${package_dir})
configure_file(cmake/hipfile-config.cmake.in ${generated}/hipfile-config.cmake @ONLY)
write_basic_package_version_file(${generated}/hipfile-config-version.cmake
                                 COMPATIBILITY SameMajorVersion)
install(FILES ${generated}/hipfile-config.cmake ${generated}/hipfile-config-version.cmake
        DESTINATION ${package_dir})

set(sluice_package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/sluice)
install(EXPORT sluice-targets NAMESPACE sluice:: DESTINATION ${sluice_package_dir})
install(FILES cmake/sluice-config.cmake DESTINATION ${sluice_package_dir})
install(FILES ${generated}/hipfile-config-version.cmake DESTINATION ${sluice_package_dir}
        RENAME sluice-config-version.cmake)

file(RELATIVE_PATH pc_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
if(NOT SLUICE_HIP_INCLUDE_DIR IN_LIST CMAKE_C_IMPLICIT_INCLUDE_DIRECTORIES)
    set(pc_hip_flags " -I${SLUICE_HIP_INCLUDE_DIR}")
endif()
set(pc_description_hipfile "${PROJECT_DESCRIPTION}")
set(pc_description_hipcpu "A HIP runtime on the CPU, to link in place of libamdhip64")
set(pc_description_hipcuda "A HIP runtime on the CUDA driver, to link in place of libamdhip64")
set(pc_description_sluice "Datasets, models and checkpoints: arrays in files, on libhipfile")
foreach(library ${libraries} sluice)
    set(pc_description "${pc_description_${library}}")
    set(pc_keep "")
    set(pc_requires "")
    if(library STREQUAL sluice)
        set(pc_requires " hipfile")
    elseif(NOT library STREQUAL hipfile)
        # One word, so that no tool that sorts flags can take it apart.
        set(pc_keep " -Wl,--push-state,--no-as-needed,\${libdir}/lib${library}.so,--pop-state")
    endif()
    configure_file(cmake/library.pc.in ${generated}/${library}.pc @ONLY)
    install(FILES ${generated}/${library}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endforeach()

if(PROJECT_IS_TOP_LEVEL)
    set(CPACK_GENERATOR DEB)
    set(CPACK_SOURCE_GENERATOR TGZ)
    set(CPACK_SOURCE_IGNORE_FILES "/\\.git/" "/build[^/]*/")
    set(CPACK_VERBATIM_VARIABLES ON)
    set(CPACK_PACKAGE_NAME sluice)
    set(CPACK_PACKAGE_CONTACT "The Sluice project")
    set(CPACK_PACKAGE_DESCRIPTION "libhipfile and libsluice with their headers, the sluice command,
and HIP runtimes for machines without an AMD GPU.")
    set(CPACK_STRIP_FILES ON)
    set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
    set(CPACK_DEBIAN_PACKAGE_SECTION libs)
    set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
    # CPack can generate this file, but warns then that the HIP runtimes have no version.
    file(GENERATE OUTPUT ${generated}/shlibs CONTENT
         "libhipfile $<TARGET_PROPERTY:hipfile,SOVERSION> sluice (>= ${PROJECT_VERSION})
libsluice $<TARGET_PROPERTY:libsluice,SOVERSION> sluice (>= ${PROJECT_VERSION})\n")
    set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${generated}/shlibs)
    # Only compiling against the headers needs HIP's own.
    set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libamdhip64-dev | hip-dev")
    include(CPack)
endif()
