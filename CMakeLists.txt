cmake_minimum_required(VERSION 3.22)
project(Sluice VERSION 0.5.0 LANGUAGES C CXX
        DESCRIPTION "Asynchronous batch and stream I/O on HIP streams, behind the hipFile API")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

option(BUILD_TESTING "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(SLUICE_BUILD_SAMPLES "Build the samples" ${PROJECT_IS_TOP_LEVEL})
option(SLUICE_WERROR "Treat warnings as errors" OFF)
set(SLUICE_SANITIZE "" CACHE STRING "Value for -fsanitize, such as address,undefined or thread")
set(SLUICE_HIP_RUNTIME cpu CACHE STRING "What samples, tests and the command link: cpu, cuda or amd")

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(GNUInstallDirs)
include(Dependencies)
include(Compiler)
include(Layers)
include(Programs)

foreach(directory base sched device runtime batch stream api device/hipcpu device/hipcuda tools)
    add_subdirectory(${directory})
endforeach()
if(SLUICE_BUILD_SAMPLES)
    add_subdirectory(samples)
endif()
if(BUILD_TESTING AND PROJECT_IS_TOP_LEVEL)
    enable_testing()
    add_subdirectory(tests)
endif()

include(Packaging)
