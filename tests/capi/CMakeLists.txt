tokenmill_test(capi tokenmill)

add_executable(plain_c_test plain_c_test.c)
target_link_libraries(plain_c_test PRIVATE tokenmill)
target_compile_options(plain_c_test PRIVATE -Wpedantic -Wstrict-prototypes)
set_target_properties(
  plain_c_test PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF
                          RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_test(NAME plain_c COMMAND plain_c_test)
