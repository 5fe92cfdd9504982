pkg_check_modules(CRITERION REQUIRED IMPORTED_TARGET criterion)

include_directories(${PROJECT_SOURCE_DIR})
include(Guides.cmake)
include(Suites.cmake)

file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(list ${lists})
    get_filename_component(directory ${list} DIRECTORY)
    add_subdirectory(${directory})
endforeach()
