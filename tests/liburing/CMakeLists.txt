find_package(Python3 REQUIRED COMPONENTS Interpreter)
add_test(NAME liburing-2.1 COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/check.py
                                   ${PROJECT_BINARY_DIR}/compile_commands.json ${SLUICE_URING_INCLUDEDIR})
set_tests_properties(liburing-2.1 PROPERTIES LABELS toolchain TIMEOUT 300)
