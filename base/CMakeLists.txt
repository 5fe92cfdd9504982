sluice_layer(base)
target_include_directories(sluice_base SYSTEM PRIVATE ${JEMALLOC_INCLUDE_DIRS})
