sluice_layer(stream USES base sched device runtime)
target_link_libraries(sluice_stream PRIVATE sluice_hip_headers)
