sluice_suite(sched SOURCES engine.c fairness.c)
