# Outside the "fuzz" preset nothing is instrumented, and libFuzzer only changes the seeds at random.
find_library(LIBFUZZER clang_rt.fuzzer-${CMAKE_SYSTEM_PROCESSOR} PATH_SUFFIXES clang/22/lib/linux)
if(NOT LIBFUZZER)
  return()
endif()

add_library(fuzz_harness OBJECT harness.cc mutator.cc json_mutator.cc protobuf_mutator.cc)
target_include_directories(fuzz_harness PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(fuzz_harness PUBLIC tokenmill_text ${LIBFUZZER})
# libFuzzer looks its hooks up by name.
set_property(TARGET fuzz_harness PROPERTY CXX_VISIBILITY_PRESET default)
if(TOKENMILL_SANITIZE MATCHES fuzzer)
  # Its comparisons would crowd out those that libFuzzer learns from.
  target_compile_options(fuzz_harness PRIVATE -fno-sanitize=fuzzer-no-link,undefined)
else()
  target_compile_options(fuzz_harness PUBLIC -O0)
endif()

# Builds targets/<name>.cc as the program fuzz_<name>, which links the remaining arguments.
function(tokenmill_fuzzer name)
  add_executable(fuzz_${name} targets/${name}.cc)
  target_link_libraries(fuzz_${name} PRIVATE fuzz_harness ${ARGN})
  set_property(TARGET fuzz_${name} PROPERTY RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
endfunction()

add_library(fuzz_models STATIC models.cc)
target_link_libraries(fuzz_models PUBLIC fuzz_harness tokenmill_formats)

tokenmill_fuzzer(configs fuzz_models tokenmill_tasks)
tokenmill_fuzzer(jinja)
tokenmill_fuzzer(onnx fuzz_models)
tokenmill_fuzzer(safetensors fuzz_models)
tokenmill_fuzzer(saved_state tokenmill_tasks)
tokenmill_fuzzer(tokenizer)
tokenmill_fuzzer(tool_calls)

find_package(OpenSSL 3 REQUIRED COMPONENTS Crypto)
tokenmill_fuzzer(server tokenmill_tasks OpenSSL::Crypto)
target_include_directories(fuzz_server PRIVATE ${PROJECT_SOURCE_DIR}/apps)
foreach(name messages order parameters)
  target_sources(fuzz_server PRIVATE ${PROJECT_SOURCE_DIR}/apps/server/${name}.cc)
endforeach()
