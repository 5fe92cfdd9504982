# sluice_guide_examples(TARGET GUIDE LANGUAGE)
#
# Lets TARGET include the blocks in that language of docs/guides/GUIDE.md: the Nth as GUIDE_N.inc,
# and all of them as GUIDE.inc.
function(sluice_guide_examples target guide language)
    set(path ${PROJECT_SOURCE_DIR}/docs/guides/${guide}.md)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
    file(READ ${path} rest)
    set(examples "")
    set(number 0)
    while(rest MATCHES "```${language}\n([^`]*)```(.*)")
        math(EXPR number "${number} + 1")
        string(APPEND examples "${CMAKE_MATCH_1}")
        set(rest "${CMAKE_MATCH_2}")
        file(CONFIGURE OUTPUT ${guide}_${number}.inc CONTENT "@CMAKE_MATCH_1@" @ONLY)
    endwhile()
    file(CONFIGURE OUTPUT ${guide}.inc CONTENT "@examples@" @ONLY)
    target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
endfunction()
