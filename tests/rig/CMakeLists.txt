pkg_check_modules(FUSE REQUIRED IMPORTED_TARGET fuse3)

foreach(name faultfs nodesfs)
    add_executable(test-${name} ${name}.c)
    target_link_libraries(test-${name} PRIVATE PkgConfig::FUSE)
endforeach()

add_library(sluice_test_rig OBJECT mounts.c programs.c)
target_link_libraries(sluice_test_rig PUBLIC sluice_hip_headers PkgConfig::CRITERION)
target_compile_definitions(sluice_test_rig PUBLIC PROGRAMS="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/")
add_dependencies(sluice_test_rig test-faultfs test-nodesfs)
