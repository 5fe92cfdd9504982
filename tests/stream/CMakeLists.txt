sluice_suite(stream SOURCES arguments.c batches.c fixture.c graphs.c order.c plain_calls.c
             read_ahead.c
             KERNELS ${SLUICE_TEST_KERNELS} VARIANTS ALL LABELS io)
sluice_suite(stream-calls SOURCES calls.c default_streams.c fixture.c KERNELS ${SLUICE_TEST_KERNELS}
             LABELS io)
sluice_suite(stream-crowds SOURCES crowds.c fixture.c KERNELS ${SLUICE_TEST_KERNELS}
             ENVIRONMENT ${SLUICE_VARIANT_one-queue} VARIANTS callbacks LABELS io)
sluice_suite(stream-lifetimes SOURCES fixture.c graph_memory.c legacy.c lifetimes.c updates.c
             KERNELS ${SLUICE_TEST_KERNELS} VARIANTS callbacks rocm-6 LABELS io)
sluice_suite(stream-refused-waits SOURCES fixture.c refused_waits.c KERNELS ${SLUICE_TEST_KERNELS}
             VARIANTS one-queue LABELS io)

if(SLUICE_HIP_RUNTIME STREQUAL cpu)
    sluice_suite(stream-limits SOURCES fixture.c limits.c KERNELS ${SLUICE_TEST_KERNELS}
                 ENVIRONMENT ${SLUICE_VARIANT_one-queue})
    sluice_suite(stream-reuse SOURCES fixture.c reused_handles.c KERNELS ${SLUICE_TEST_KERNELS})
    sluice_suite(stream-result-order SOURCES result_order.c VARIANTS callbacks)
    sluice_suite(stream-staging SOURCES staging.c LIBRARIES ${CMAKE_DL_LIBS})
    sluice_suite(stream-hazards SOURCES fixture.c hazards.c KERNELS ${SLUICE_TEST_KERNELS}
                 LIBRARIES ${CMAKE_DL_LIBS})
endif()
