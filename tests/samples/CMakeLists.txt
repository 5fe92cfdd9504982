if(NOT SLUICE_BUILD_SAMPLES)
    return()
endif()

function(sample_skipped name reason)
    add_test(NAME samples-${name} COMMAND ${CMAKE_COMMAND} -E echo "Skipped: ${reason}")
    set_tests_properties(samples-${name} PROPERTIES SKIP_REGULAR_EXPRESSION Skipped)
endfunction()

# The first Python on the path may not be the one that has NumPy.
if(NOT SLUICE_NUMPY_PYTHON)
    foreach(candidate /usr/bin/python3 python3)
        execute_process(COMMAND ${candidate} -c "import numpy" RESULT_VARIABLE status ERROR_QUIET)
        if(status EQUAL 0)
            set(SLUICE_NUMPY_PYTHON ${candidate} CACHE STRING "A Python that has NumPy")
            break()
        endif()
    endforeach()
endif()

# Runs test_NAME.py on the program. Further arguments go into its environment.
function(sample_test name program)
    if(NOT TARGET ${program})
        sample_skipped(${name} "${program} was not built")
    elseif(NOT SLUICE_NUMPY_PYTHON)
        sample_skipped(${name} "no Python with NumPy")
    else()
        add_test(NAME samples-${name}
                 COMMAND ${SLUICE_NUMPY_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py -v)
        set(environment PROGRAM=$<TARGET_FILE:${program}> HIP_RUNTIME=${SLUICE_HIP_RUNTIME}
                        MPIEXEC=${MPIEXEC_EXECUTABLE} SANITIZERS=${SLUICE_SANITIZE} ${ARGN})
        set_tests_properties(samples-${name} PROPERTIES ENVIRONMENT "${environment}" TIMEOUT 600)
    endif()
endfunction()

sample_test(formats test-arrays-convert)
sample_test(commands sluice)
sample_test(loader npy-loader)
sample_test(safetensors safetensors-loader)
sample_test(checkpoint mpi-checkpoint)
sample_test(checkpoint_bench checkpoint-bench)

# An interpreter cannot load the package if that is built with a sanitizer.
if(TARGET sluice_python AND NOT SLUICE_SANITIZE)
    set(package PYTHON=${Python_EXECUTABLE} PYTHONPATH=${PROJECT_BINARY_DIR}/python)
endif()
sample_test(fortran fortran-heat FC=${CMAKE_Fortran_COMPILER} ${package}
            MODULES=${PROJECT_BINARY_DIR}/fortran/modules)
