sluice_layer(device USES base)
target_link_libraries(sluice_device PUBLIC sluice_hip_headers ${CMAKE_DL_LIBS})

# The library carries the copy kernel's text, for hiprtc.
set(kernel ${CMAKE_CURRENT_SOURCE_DIR}/copy_kernel.hip)
set_source_files_properties(compiler.c PROPERTIES OBJECT_DEPENDS ${kernel}
                            COMPILE_DEFINITIONS COPY_KERNEL_PATH="${kernel}")
