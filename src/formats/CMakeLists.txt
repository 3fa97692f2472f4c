find_path(FLATBUFFERS_INCLUDE_DIR flatbuffers/flatbuffers.h REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
tokenmill_module(formats tokenmill_model tokenmill_text)
target_include_directories(tokenmill_formats SYSTEM PRIVATE ${FLATBUFFERS_INCLUDE_DIR}
                                                            ${XXHASH_INCLUDE_DIR})
target_link_libraries(tokenmill_formats PRIVATE simdjson)
