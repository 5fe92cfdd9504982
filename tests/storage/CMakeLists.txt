sluice_suite(storage SOURCES errors_test.c changes_test.c stalls_test.c LIBRARIES sluice_test_rig
             VARIANTS threads)
