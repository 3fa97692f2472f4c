if(NOT TOKENMILL_SANITIZE OR NOT TOKENMILL_PYTHON)
  return()
endif()

find_package(Python REQUIRED COMPONENTS Interpreter Development.Embed)
add_executable(sanitized_python python.c)
target_link_libraries(sanitized_python PRIVATE Python::Python)
set_target_properties(sanitized_python PROPERTIES OUTPUT_NAME python
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
