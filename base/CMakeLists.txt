sluice_layer(base)
target_include_directories(sluice_base SYSTEM PRIVATE ${SLUICE_JEMALLOC_INCLUDE_DIRS})
