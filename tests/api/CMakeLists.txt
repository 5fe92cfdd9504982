sluice_suite(api SOURCES constants.c driver.c layout.c parameters.c)

# These use libhipcpu's controls.
if(SLUICE_HIP_RUNTIME STREQUAL cpu)
    sluice_suite(api-behaviour SOURCES effects.c errors.c polling.c stats.c)
endif()

# In a directory of its own, so that no other program finds it.
set(stand_in ${CMAKE_CURRENT_BINARY_DIR}/stand-in)
add_library(profiler_stand_in SHARED profiler_stand_in.c)
target_link_libraries(profiler_stand_in PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(profiler_stand_in PROPERTIES
    OUTPUT_NAME rocprofiler-register SOVERSION 0 LIBRARY_OUTPUT_DIRECTORY ${stand_in})
if(SLUICE_HIP_RUNTIME STREQUAL cpu)
    sluice_suite(api-profiler SOURCES profiler.c ENVIRONMENT LD_LIBRARY_PATH=${stand_in})
    add_dependencies(test-api-profiler profiler_stand_in)
endif()

find_package(Python3 REQUIRED COMPONENTS Interpreter)
sluice_program(api-workload SOURCES workload.c)
add_test(NAME api-observing
         COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/observing.py
                 $<TARGET_FILE:api-workload>
                 $<$<TARGET_EXISTS:hipfile-trace>:${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/hipfile-trace>
         COMMAND_EXPAND_LISTS)
set_tests_properties(api-observing PROPERTIES TIMEOUT 600)

# A sanitizer changes none of this but the list of libraries needed.
if(NOT SLUICE_SANITIZE)
    add_test(NAME api-interface
             COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/interface.py
                     $<TARGET_FILE:hipfile> ${SLUICE_HIP_INCLUDE_DIR})
    set_tests_properties(api-interface PROPERTIES TIMEOUT 600)
endif()
