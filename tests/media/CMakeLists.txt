if(NOT TOKENMILL_MEDIA)
  return()
endif()

tokenmill_test(media tokenmill_media)
get_target_property(sources media_test SOURCES)
list(FILTER sources INCLUDE REGEX "_test\\.cc$")
set_property(TARGET media_test PROPERTY SOURCES ${sources})

add_executable(media_members media_members.cc)
target_link_libraries(media_members PRIVATE tokenmill)
target_compile_options(media_members PRIVATE -O0)
set_property(TARGET media_members PROPERTY RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

add_library(media_probe MODULE media_probe.cc)
target_link_libraries(media_probe PRIVATE tokenmill_media)
target_link_options(media_probe PRIVATE ${TOKENMILL_STATIC_RUNTIME} LINKER:--exclude-libs,ALL)
set_property(TARGET media_probe PROPERTY LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

# These two look for the plug-in beside themselves.
add_dependencies(media_test tokenmill_media_plugin)
add_dependencies(media_probe tokenmill_media_plugin)
file(CREATE_LINK ../lib/libtokenmill-media.so ${PROJECT_BINARY_DIR}/tests/libtokenmill-media.so
     SYMBOLIC)
