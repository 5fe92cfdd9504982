# Everything comes from the system. Only HIP's headers are needed: the runtime is bound at run time.

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(URING REQUIRED IMPORTED_TARGET liburing)
pkg_check_modules(CK REQUIRED IMPORTED_TARGET ck)
pkg_check_modules(JEMALLOC REQUIRED IMPORTED_TARGET jemalloc)

find_path(SLUICE_HIP_INCLUDE_DIR hip/hip_runtime_api.h
          HINTS $ENV{ROCM_PATH}/include /opt/rocm/include REQUIRED)

add_library(sluice_hip_headers INTERFACE)
target_include_directories(sluice_hip_headers SYSTEM INTERFACE ${SLUICE_HIP_INCLUDE_DIR})
target_include_directories(sluice_hip_headers INTERFACE ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(sluice_hip_headers INTERFACE __HIP_PLATFORM_AMD__=1)
