sluice_suite(arrays SOURCES fixture.c load.c loader.c save.c slices.c LIBRARIES libsluice
             VARIANTS threads callbacks LABELS io)
sluice_suite(arrays-process SOURCES fixture.c process.c LIBRARIES libsluice sluice_test_rig)

# Not a sluice_program, so that it has no HIP runtime. tests/samples runs test_formats.py on it.
add_executable(test-arrays-convert convert.c)
target_link_libraries(test-arrays-convert PRIVATE libsluice)

sluice_suite(arrays-guides SOURCES fixture.c guides.c KERNELS ${SLUICE_TEST_KERNELS}
             LIBRARIES libsluice LABELS io)
sluice_guide_examples(test-arrays-guides arrays c)
sluice_guide_examples(test-arrays-guides loader c)
