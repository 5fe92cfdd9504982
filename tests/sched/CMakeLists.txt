sluice_suite(sched SOURCES engine.c fairness.c rings.c LIBRARIES sluice_test_rig)
sluice_suite(pacing PLAIN SOURCES pacing.c ${PROJECT_SOURCE_DIR}/sched/pacing.c)
sluice_suite(cold-reads SOURCES cold_reads.c ${PROJECT_SOURCE_DIR}/runtime/transfer/cold_read.c
             $<TARGET_OBJECTS:sluice_sched> $<TARGET_OBJECTS:sluice_base>
             LIBRARIES PkgConfig::URING VARIANTS threads)
