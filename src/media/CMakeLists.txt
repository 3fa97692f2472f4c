tokenmill_module(media tokenmill_base)
get_target_property(sources tokenmill_media SOURCES)
list(FILTER sources EXCLUDE REGEX "/media/plugin/")
set_property(TARGET tokenmill_media PROPERTY SOURCES ${sources})
target_compile_options(tokenmill_media PRIVATE ${TOKENMILL_VECTORISE})
set_property(SOURCE decoders.cc plugin/plugin.cc
             PROPERTY COMPILE_DEFINITIONS TOKENMILL_VERSION="${PROJECT_VERSION}")

if(NOT TOKENMILL_MEDIA)
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS plugin/*.cc)
add_library(tokenmill_media_plugin MODULE ${sources})
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/plugin/exports.map)
set_target_properties(tokenmill_media_plugin PROPERTIES OUTPUT_NAME tokenmill-media
                      LINK_DEPENDS ${exports})
target_link_libraries(tokenmill_media_plugin PRIVATE tokenmill_media)
foreach(library jpeg png webp webpdemux sndfile mpg123 soxr)
  find_library(${library}_LIBRARY ${library} REQUIRED)
  target_link_libraries(tokenmill_media_plugin PRIVATE ${${library}_LIBRARY})
endforeach()
target_link_options(tokenmill_media_plugin PRIVATE ${TOKENMILL_STATIC_RUNTIME}
                    LINKER:--version-script=${exports} LINKER:--no-undefined LINKER:--gc-sections)
if(NOT CMAKE_DISABLE_PRECOMPILE_HEADERS)
  target_precompile_headers(tokenmill_media_plugin REUSE_FROM tokenmill_base)
endif()
