# The part without HIP, which the header parsers need.
add_library(sample_base STATIC arguments.c input.c problem.c program.c shape.c)
target_include_directories(sample_base PUBLIC ${PROJECT_SOURCE_DIR}/samples)

add_library(sample_common STATIC io.c verify.c)
target_link_libraries(sample_common PUBLIC sample_base sluice_hip_headers)
