set(fixture ${PROJECT_SOURCE_DIR}/tests/arrays/fixture.c)
sluice_suite(engine SOURCES ${fixture} order.c steps.c LIBRARIES libsluice VARIANTS callbacks
             LABELS io)
sluice_suite(engine-model SOURCES ${fixture} model.c LIBRARIES libsluice VARIANTS threads one-queue
             LABELS io)
sluice_suite(engine-pieces PLAIN SOURCES pieces.c LIBRARIES sluice_arrays)
if(SLUICE_HIP_RUNTIME STREQUAL cpu)
    sluice_suite(engine-process SOURCES ${fixture} process.c LIBRARIES libsluice sluice_test_rig)
endif()

if(NOT SLUICE_HIP_RUNTIME MATCHES "^(cpu|hsa)$")
    return()
endif()

# The sweep of tests/faults, on libsluice's objects and with the C library's heap failing too.
set(faults ${PROJECT_SOURCE_DIR}/tests/faults)
add_executable(test-faults-arrays faults.c ${faults}/injection.c ${faults}/sweep.c ${faults}/world.c)
set(wrapped malloc calloc reallocarray strdup free count_holdings)
list(TRANSFORM wrapped PREPEND LINKER:--wrap=)
target_link_options(test-faults-arrays PRIVATE ${wrapped} $<TARGET_PROPERTY:test-faults,LINK_OPTIONS>)
target_link_libraries(test-faults-arrays PRIVATE sluice_base sluice_sched sluice_device sluice_runtime
                      sluice_batch sluice_stream sluice_api sluice_arrays ${SLUICE_HIP_LIBRARY}
                      PkgConfig::URING PkgConfig::CK)
if(SLUICE_HIP_RUNTIME STREQUAL hsa)
    target_link_libraries(test-faults-arrays PRIVATE sluice_fault_controls)
endif()
foreach(kind allocation thread threads descriptors hip)
    add_test(NAME faults.arrays-${kind} COMMAND test-faults-arrays ${kind})
    set_tests_properties(faults.arrays-${kind} PROPERTIES TIMEOUT 600)
endforeach()
