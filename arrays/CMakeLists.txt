# libsluice. It sees libhipfile through the public headers and api/private.h.

sluice_require(JANSSON jansson)
sluice_require(LIBZIP libzip)
sluice_require(ISAL libisal)
sluice_require(ZLIB zlib)
sluice_require(XXHASH libxxhash>=0.8)

# An archive, so that libsluice gets only what it uses of base/.
add_library(sluice_base_archive STATIC $<TARGET_OBJECTS:sluice_base>)
set_target_properties(sluice_base_archive PROPERTIES LINKER_LANGUAGE C)

sluice_layer(arrays USES base api)
target_compile_definitions(sluice_arrays PRIVATE SLUICE_VERSION="${PROJECT_VERSION}")
target_link_libraries(sluice_arrays PUBLIC hipfile sluice_base_archive
                                           PkgConfig::JANSSON PkgConfig::LIBZIP
                                           PkgConfig::ISAL PkgConfig::ZLIB PkgConfig::XXHASH
                                           PkgConfig::URING
                                           ${CMAKE_DL_LIBS})

# The command has the name `sluice`. No HIP runtime is linked: libhipfile finds it.
add_library(libsluice SHARED)
add_library(sluice::sluice ALIAS libsluice)
target_link_libraries(libsluice PUBLIC hipfile PRIVATE $<BUILD_INTERFACE:sluice_arrays>)

# nodelete, because threads and streams may run its code after a dlclose.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(libsluice PRIVATE LINKER:--version-script=${exports} LINKER:-z,nodelete)
set_target_properties(libsluice PROPERTIES
    OUTPUT_NAME sluice EXPORT_NAME sluice INSTALL_RPATH $ORIGIN
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
    LINKER_LANGUAGE C LINK_DEPENDS ${exports})
if(NOT SLUICE_SANITIZE)
    target_link_options(libsluice PRIVATE LINKER:--no-undefined)
endif()
