add_library(sluice_test_model OBJECT actor.c batch_steps.c choice.c lanes.c model.c oracle.c
            report.c resources.c stream_steps.c)
target_link_libraries(sluice_test_model PUBLIC sluice_hip_headers Threads::Threads)

sluice_program(sluice-model SOURCES main.c LIBRARIES sluice_test_model)
sluice_suite(model SOURCES model_test.c LIBRARIES sluice_test_model LABELS io)
