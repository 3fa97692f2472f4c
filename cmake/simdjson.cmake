# simdjson is compiled in, from its amalgamated simdjson.h and simdjson.cpp.
find_path(SIMDJSON_SOURCE_DIR simdjson.cpp PATH_SUFFIXES src/fastsimdjson/vendor REQUIRED)
add_library(simdjson STATIC ${SIMDJSON_SOURCE_DIR}/simdjson.cpp)
# Always optimised, and without the warnings that we ask of our own code.
target_compile_options(simdjson PRIVATE -O2 -w)
target_compile_definitions(simdjson PUBLIC SIMDJSON_THREADS_ENABLED=1)
# Each instruction set is another copy of the parser to compile. AVX2 and the portable one remain.
set(SIMDJSON_OPTIONS -isystem${SIMDJSON_SOURCE_DIR} -DSIMDJSON_IMPLEMENTATION_ICELAKE=0
                     -DSIMDJSON_IMPLEMENTATION_WESTMERE=0)
target_compile_options(simdjson PRIVATE ${SIMDJSON_OPTIONS})
set_property(TARGET simdjson PROPERTY CXX_STANDARD 17)
