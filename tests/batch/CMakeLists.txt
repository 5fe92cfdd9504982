sluice_suite(batch SOURCES cancel.c requests.c VARIANTS threads direct-refusing LABELS io)
sluice_suite(batch-calls SOURCES calls.c LABELS io)
sluice_suite(batch-merging SOURCES merging.c copies.c LIBRARIES sluice_test_rig VARIANTS threads)
