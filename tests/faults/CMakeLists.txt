tokenmill_test(faults tokenmill ${CMAKE_DL_LIBS})
target_sources(faults_test PRIVATE ../capi/tiny_model.cc)
# Its functions run before a sanitizer has started.
set_source_files_properties(shortage.cc PROPERTIES COMPILE_OPTIONS "-fno-sanitize=all;-O2"
                                                   SKIP_PRECOMPILE_HEADERS ON)
if(TOKENMILL_SANITIZE)
  set_property(SOURCE shortage.cc locale_test.cc PROPERTY COMPILE_DEFINITIONS TOKENMILL_SANITIZED)
endif()
