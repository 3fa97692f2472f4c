add_library(spy_runtime MODULE spy_runtime.cc)
target_link_libraries(spy_runtime PRIVATE tokenmill_ort)
target_compile_options(spy_runtime PRIVATE -O0)

add_library(plugin_provider MODULE plugin_provider.cc)
target_include_directories(plugin_provider SYSTEM PRIVATE ${ONNXRUNTIME_INCLUDE_DIR})
target_compile_options(plugin_provider PRIVATE -O0)
target_link_options(plugin_provider PRIVATE ${TOKENMILL_STATIC_RUNTIME})

set_property(TARGET spy_runtime plugin_provider PROPERTY LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
