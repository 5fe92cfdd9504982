# Everything comes from the system. Only HIP's headers are needed: the runtime is bound at run time.

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)

# Gives PkgConfig::NAME. The findings go to the cache, which a parent project shares, so they are
# kept under SLUICE_NAME.
function(sluice_require name module)
    pkg_check_modules(SLUICE_${name} REQUIRED IMPORTED_TARGET ${module})
    if(NOT TARGET PkgConfig::${name})
        add_library(PkgConfig::${name} ALIAS PkgConfig::SLUICE_${name})
    endif()
endfunction()

sluice_require(URING liburing)
# By its header, since liburing 2.1 calls itself 2.0 to pkg-config.
include(CheckSymbolExists)
set(CMAKE_REQUIRED_INCLUDES ${SLUICE_URING_INCLUDE_DIRS})
set(CMAKE_REQUIRED_DEFINITIONS -D_GNU_SOURCE)
check_symbol_exists(IORING_SETUP_DEFER_TASKRUN liburing.h SLUICE_URING_HAS_DEFER_TASKRUN)
unset(CMAKE_REQUIRED_DEFINITIONS)
unset(CMAKE_REQUIRED_INCLUDES)
if(NOT SLUICE_URING_HAS_DEFER_TASKRUN)
    target_include_directories(PkgConfig::SLUICE_URING SYSTEM BEFORE
                               INTERFACE ${PROJECT_SOURCE_DIR}/base/compat)
endif()
sluice_require(CK ck)
sluice_require(HWLOC hwloc>=2.1)
sluice_require(JEMALLOC jemalloc)

find_path(SLUICE_HIP_INCLUDE_DIR hip/hip_runtime_api.h
          HINTS $ENV{ROCM_PATH}/include /opt/rocm/include REQUIRED)

add_library(sluice_hip_headers INTERFACE)
target_include_directories(sluice_hip_headers SYSTEM INTERFACE ${SLUICE_HIP_INCLUDE_DIR})
target_include_directories(sluice_hip_headers INTERFACE ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(sluice_hip_headers INTERFACE __HIP_PLATFORM_AMD__=1)
