find_path(FLATBUFFERS_INCLUDE_DIR flatbuffers/flatbuffers.h REQUIRED)
tokenmill_module(formats tokenmill_model tokenmill_text simdjson)
target_include_directories(tokenmill_formats SYSTEM PRIVATE ${FLATBUFFERS_INCLUDE_DIR})
set_property(SOURCE token_roles.cc PROPERTY COMPILE_OPTIONS ${SIMDJSON_OPTIONS})
