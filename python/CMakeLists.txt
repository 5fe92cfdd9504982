# The Python package. pip builds it through pyproject.toml. An ordinary build assembles it in
# BUILD/python, for the tests, where there is a Python to build for.

if(SKBUILD)
    find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
else()
    # The system's is the one that scripts/packages.txt gives NumPy and pytest.
    find_program(Python_EXECUTABLE python3 HINTS /usr/bin)
    find_package(Python 3.10 COMPONENTS Interpreter Development.Module)
    if(NOT Python_FOUND)
        return()
    endif()
endif()

file(GLOB sources CONFIGURE_DEPENDS native/*.c)
Python_add_library(sluice_python MODULE WITH_SOABI ${sources})
# The stable ABI has the buffer protocol from 3.11 on. One module then serves every later Python.
if(Python_VERSION VERSION_GREATER_EQUAL 3.11 AND (NOT SKBUILD OR SKBUILD_SABI_COMPONENT))
    target_compile_definitions(sluice_python PRIVATE Py_LIMITED_API=0x030B0000)
    if(SKBUILD)
        set_target_properties(sluice_python PROPERTIES SUFFIX .abi3.so)
    endif()
endif()

# Both libraries are linked in and hidden. As libhipfile.so.0 beside the module, ours would clash
# with AMD's in a process whose framework has loaded that.
get_target_property(objects_hipfile hipfile SOURCES)
target_sources(sluice_python PRIVATE ${objects_hipfile} $<TARGET_OBJECTS:sluice_arrays>)
target_include_directories(sluice_python PRIVATE ${PROJECT_BINARY_DIR}/layers/arrays)

# Through an interface, an object library gives what it links but not its objects.
get_target_property(hipfile_needs hipfile LINK_LIBRARIES)
add_library(sluice_python_needs INTERFACE)
target_link_libraries(sluice_python_needs INTERFACE sluice_arrays ${hipfile_needs})
target_link_libraries(sluice_python PRIVATE sluice_python_needs)
target_link_options(sluice_python PRIVATE LINKER:--as-needed)

set(package ${CMAKE_CURRENT_BINARY_DIR}/sluice)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/native/exports.map)
target_link_options(sluice_python PRIVATE LINKER:--version-script=${exports} LINKER:-z,nodelete)
set_target_properties(sluice_python PROPERTIES
    OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package} LINK_DEPENDS ${exports})

set(runtimes hipcpu hipcuda)
add_dependencies(sluice_python ${runtimes})

if(SKBUILD)
    install(TARGETS sluice_python ${runtimes} LIBRARY DESTINATION sluice COMPONENT python)
    if(SLUICE_WHEEL_LICENSES)
        install(DIRECTORY ${SLUICE_WHEEL_LICENSES}/ DESTINATION sluice/licenses COMPONENT python)
    endif()
    return()
endif()

file(MAKE_DIRECTORY ${package})
file(GLOB modules CONFIGURE_DEPENDS sluice/*.py)
list(TRANSFORM runtimes REPLACE ".+" "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/lib\\0.so")
foreach(file ${modules} ${runtimes})
    cmake_path(GET file FILENAME name)
    file(CREATE_LINK ${file} ${package}/${name} SYMBOLIC)
endforeach()
