add_library(spy_runtime MODULE spy_runtime.cc)
target_link_libraries(spy_runtime PRIVATE tokenmill_ort)
target_compile_options(spy_runtime PRIVATE -O0)
set_property(TARGET spy_runtime PROPERTY LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
