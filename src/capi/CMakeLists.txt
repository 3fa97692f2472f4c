file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(tokenmill SHARED ${sources})
add_library(tokenmill::tokenmill ALIAS tokenmill)
target_include_directories(tokenmill PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(tokenmill PRIVATE tokenmill_tasks)
if(TOKENMILL_MEDIA)
  add_dependencies(tokenmill tokenmill_media_plugin)
endif()
target_compile_definitions(tokenmill PRIVATE TOKENMILL_VERSION="${PROJECT_VERSION}")
if(NOT CMAKE_DISABLE_PRECOMPILE_HEADERS)
  target_precompile_headers(tokenmill REUSE_FROM tokenmill_base)
endif()

set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_property(TARGET tokenmill PROPERTY LINK_DEPENDS ${exports})
target_link_options(
  tokenmill PRIVATE
  LINKER:--version-script=${exports}
  LINKER:--no-undefined
  # Calls between our exports stay here, even in a process that has loaded GenAI.
  LINKER:-Bsymbolic
  # Parked worker threads outlive dlclose.
  LINKER:-z,nodelete)
target_link_options(tokenmill PRIVATE ${TOKENMILL_STATIC_RUNTIME})

# The name under which programs built against GenAI look for the library.
add_custom_command(
  TARGET tokenmill POST_BUILD
  COMMAND ${CMAKE_COMMAND} -E create_symlink $<TARGET_FILE_NAME:tokenmill>
          $<TARGET_FILE_DIR:tokenmill>/libonnxruntime-genai.so
  VERBATIM)
