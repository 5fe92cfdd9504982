add_library(sample_npy STATIC dtype.c literal.c npy.c)
target_link_libraries(sample_npy PUBLIC sample_base)

sluice_program(npy-loader
    SOURCES dataset.c descriptors.c generate.c main.c options.c overlap.c pipeline.c progress.c
    KERNELS ../common/checksum.hip
    LIBRARIES sample_npy sample_common)
