# Built only by `./dev bench`, on the machine that it measures.
add_executable(probe EXCLUDE_FROM_ALL probe.cc)
target_link_libraries(probe PRIVATE tokenmill_base)
target_compile_options(probe PRIVATE -march=native)
