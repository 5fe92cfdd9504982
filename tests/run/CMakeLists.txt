# A sanitizer's library would have to be preloaded first.
if(SLUICE_SANITIZE)
    return()
endif()

set(wheel ${CMAKE_CURRENT_BINARY_DIR}/wheel)
add_library(wheels_hipfile SHARED other_copy.c)
add_library(wheels_plugin MODULE other_copy.c)
set_target_properties(wheels_hipfile PROPERTIES OUTPUT_NAME hipfile SOVERSION 0)
set_target_properties(wheels_plugin PROPERTIES OUTPUT_NAME hipfile-plugin)
set_target_properties(wheels_hipfile wheels_plugin PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${wheel})
add_executable(wheels_program program.c)
target_link_libraries(wheels_program PRIVATE wheels_hipfile ${CMAKE_DL_LIBS})
target_link_options(wheels_program PRIVATE LINKER:--disable-new-dtags)
set_target_properties(wheels_program PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${wheel})
foreach(target wheels_hipfile wheels_plugin wheels_program)
    target_link_libraries(${target} PRIVATE sluice_hip_headers)
endforeach()
add_dependencies(wheels_program wheels_plugin sluice)

find_package(Python3 REQUIRED COMPONENTS Interpreter)
add_test(NAME run COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/test_run.py
                          $<TARGET_FILE:sluice> $<TARGET_FILE:wheels_program>)
set_tests_properties(run PROPERTIES TIMEOUT 120)
