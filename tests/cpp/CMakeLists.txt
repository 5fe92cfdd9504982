sluice_suite(cpp17 SOURCES batch.cpp file.cpp lifetime.cpp stream.cpp VARIANTS callbacks)
sluice_suite(cpp20 SOURCES await.cpp VARIANTS callbacks)
set_target_properties(test-cpp20 PROPERTIES CXX_STANDARD 20)

# Optimising the standard library's templates would double the time to build and test nothing more.
target_compile_options(test-cpp17 PRIVATE -O0)
target_compile_options(test-cpp20 PRIVATE -O0)

if(TARGET transform)
    add_test(NAME transform
             COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-transform $<TARGET_FILE:transform>)
    set_tests_properties(transform PROPERTIES TIMEOUT 300)
endif()
