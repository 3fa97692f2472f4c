if(NOT TOKENMILL_TESTS)
  return()
endif()

# ort_genai.h has different members under each standard.
foreach(standard 17 20)
  add_executable(generate_cxx${standard} generate.cc)
  target_link_libraries(generate_cxx${standard} PRIVATE tokenmill)
  set_target_properties(
    generate_cxx${standard} PROPERTIES CXX_STANDARD ${standard}
                                       RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
endforeach()
