sluice_layer(sched USES base)
    target_link_libraries(sluice_sched PUBLIC PkgConfig::URING PkgConfig::CK)
