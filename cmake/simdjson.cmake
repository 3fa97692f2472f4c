# simdjson is compiled in, from its amalgamated simdjson.h and simdjson.cpp.
find_path(SIMDJSON_SOURCE_DIR simdjson.cpp PATH_SUFFIXES src/fastsimdjson/vendor REQUIRED)
add_library(simdjson STATIC ${SIMDJSON_SOURCE_DIR}/simdjson.cpp)
target_include_directories(simdjson SYSTEM PUBLIC ${SIMDJSON_SOURCE_DIR})
# Each instruction set is another copy of the parser to compile. AVX2 and the portable one remain.
target_compile_definitions(simdjson PUBLIC SIMDJSON_IMPLEMENTATION_ICELAKE=0
                                           SIMDJSON_IMPLEMENTATION_WESTMERE=0)
# Always optimised, and without the warnings that we ask of our own code.
target_compile_options(simdjson PRIVATE -O2 -w)
