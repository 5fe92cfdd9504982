add_library(sluice_test_main OBJECT main.c quiet_fork.c)
target_link_libraries(sluice_test_main PRIVATE sluice_hip_headers)
target_link_libraries(sluice_test_main PUBLIC PkgConfig::CRITERION Threads::Threads ${CMAKE_DL_LIBS})

add_library(sluice_test_support OBJECT
            buffers.c check.c fake_file.c files.c mapped.c paths.c process.c streams.c)
target_link_libraries(sluice_test_support PUBLIC sluice_hip_headers PkgConfig::CRITERION)
