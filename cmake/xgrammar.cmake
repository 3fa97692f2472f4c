# XGrammar is compiled in, from its source archive. src/decode/grammar.cc takes its log.
find_path(XGRAMMAR_SOURCE_DIR cpp/lark_converter.cc PATH_SUFFIXES src/xgrammar REQUIRED)
set(folder ${XGRAMMAR_SOURCE_DIR}/cpp)

file(GLOB reading ${folder}/*.cc ${folder}/converter_ext/*.cc ${folder}/support/recursion_guard.cc)
# The last only because it has a name in common with another file.
set(matching compiled_grammar earley_parser grammar_compiler grammar_matcher tokenizer_info
             converter_ext/minimax_m3)
list(TRANSFORM matching REPLACE ".+" "${folder}/\\0.cc")
list(REMOVE_ITEM reading ${matching})

# What runs once for a grammar is not worth the time that optimising it fully takes.
set(reading_level -O1)
set(matching_level -O2)
if(TOKENMILL_SANITIZE)
  # It takes many minutes to optimise either part with the sanitizers' checks in it.
  set(reading_level -O0)
  set(matching_level $<IF:$<CXX_COMPILER_ID:GNU>,-Og,-O0>)
endif()
add_library(xgrammar INTERFACE)
target_compile_definitions(xgrammar INTERFACE XGRAMMAR_LOG_CUSTOMIZE=1 XGRAMMAR_ENABLE_CPPTRACE=0)
target_compile_options(xgrammar INTERFACE -fmacro-prefix-map=${XGRAMMAR_SOURCE_DIR}=xgrammar)
foreach(headers include cpp 3rdparty/picojson 3rdparty/dlpack/include)
  target_include_directories(xgrammar SYSTEM INTERFACE ${XGRAMMAR_SOURCE_DIR}/${headers})
endforeach()
foreach(part reading matching)
  add_library(xgrammar_${part} OBJECT ${${part}})
  set_target_properties(xgrammar_${part} PROPERTIES CXX_STANDARD 17 UNITY_BUILD ON
                                                    UNITY_BUILD_BATCH_SIZE 0)
  target_compile_options(xgrammar_${part} PRIVATE ${${part}_level} -w
                         "SHELL:-include \"${CMAKE_CURRENT_LIST_DIR}/xgrammar_log.h\"")
  target_link_libraries(xgrammar_${part} PRIVATE xgrammar)
endforeach()
