tokenmill_test(capi tokenmill)

# ort_genai.h has different members under C++17, which cannot share the precompiled headers.
add_executable(capi_cxx17_test members_test.cc tiny_model.cc)
target_include_directories(capi_cxx17_test PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(capi_cxx17_test PRIVATE GTest::gtest_main tokenmill)
target_compile_options(capi_cxx17_test PRIVATE -O0)
set_target_properties(
  capi_cxx17_test PROPERTIES CXX_STANDARD 17 RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_test(NAME capi_cxx17 COMMAND capi_cxx17_test)

add_executable(plain_c_test plain_c_test.c)
target_link_libraries(plain_c_test PRIVATE tokenmill)
target_compile_options(plain_c_test PRIVATE -Wpedantic -Wstrict-prototypes)
set_target_properties(
  plain_c_test PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF
                          RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_test(NAME plain_c COMMAND plain_c_test)
