# Not a sluice_program: it shows that these calls need no HIP runtime.
add_executable(hipfile-trace main.c)
target_link_libraries(hipfile-trace PRIVATE hipfile)
