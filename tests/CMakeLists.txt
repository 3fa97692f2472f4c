find_package(GTest REQUIRED)

# Builds the tests under the current folder as the program <name>_test, which links the remaining
# arguments.
function(tokenmill_test name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
  add_executable(${name}_test ${sources})
  target_include_directories(${name}_test PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name}_test PRIVATE GTest::gtest_main ${ARGN})
  # Test bodies are macros that take long to optimise and gain nothing from it.
  target_compile_options(${name}_test PRIVATE -O0)
  if(name STREQUAL "base")
    target_precompile_headers(base_test PRIVATE ${TOKENMILL_COMMON_HEADERS} <gtest/gtest.h>)
  elseif(NOT CMAKE_DISABLE_PRECOMPILE_HEADERS)
    target_precompile_headers(${name}_test REUSE_FROM base_test)
  endif()
  set_property(TARGET ${name}_test PROPERTY RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  add_test(NAME ${name} COMMAND ${name}_test)
endfunction()

foreach(folder base text media model formats backends/common backends/cpu backends/cuda_emulator
               backends/cuda backends/ort decode engine capi faults fuzz sanitizers)
  add_subdirectory(${folder})
endforeach()
