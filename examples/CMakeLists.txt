if(NOT TOKENMILL_TESTS)
  return()
endif()

# The headers have different members under each standard.
foreach(example chat generate tokenize tools transcribe)
  foreach(standard 17 20)
    set(target ${example}_cxx${standard})
    add_executable(${target} ${example}.cc)
    target_link_libraries(${target} PRIVATE tokenmill)
    set_target_properties(${target} PROPERTIES CXX_STANDARD ${standard}
                                               RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
  endforeach()
endforeach()
