pkg_check_modules(JANSSON QUIET IMPORTED_TARGET jansson)
if(NOT JANSSON_FOUND)
    message(STATUS "Leaving out safetensors-loader: it needs Jansson")
    return()
endif()

add_library(sample_safetensors STATIC header.c model.c shards.c)
target_link_libraries(sample_safetensors PUBLIC sample_base PkgConfig::JANSSON)

sluice_program(safetensors-loader
    SOURCES load.c main.c options.c
    KERNELS ../common/checksum.hip
    LIBRARIES sample_safetensors sample_common)
