sluice_layer(batch USES base sched device runtime)
target_link_libraries(sluice_batch PRIVATE sluice_hip_headers)
