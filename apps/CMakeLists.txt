find_package(CLI11 REQUIRED)
find_package(CURL 7.85 REQUIRED)
find_package(OpenSSL 3 REQUIRED COMPONENTS Crypto)
find_path(HTTPLIB_INCLUDE_DIR httplib.h REQUIRED)

foreach(name index.html page.css page.js)
  file(READ server/page/${name} ${name})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS server/page/${name})
endforeach()
configure_file(server/page.cc.in page.cc @ONLY)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
add_executable(tokenmill_cli ${sources} page.cc)
set_target_properties(tokenmill_cli PROPERTIES OUTPUT_NAME tokenmill)
target_include_directories(tokenmill_cli PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(tokenmill_cli SYSTEM PRIVATE ${HTTPLIB_INCLUDE_DIR})
target_link_libraries(tokenmill_cli PRIVATE tokenmill tokenmill_base CLI11::CLI11 CURL::libcurl
                                            OpenSSL::Crypto)
target_link_options(tokenmill_cli PRIVATE ${TOKENMILL_STATIC_RUNTIME})
target_precompile_headers(tokenmill_cli PRIVATE ${TOKENMILL_COMMON_HEADERS} <chrono>
                                                <nlohmann/json.hpp>)
# The library does the heavy work, and JSON's templates are slow to optimise.
target_compile_options(tokenmill_cli PRIVATE -Og)
# CLI11 and cpp-httplib take far longer to optimise than they ever run.
set_source_files_properties(cli/main.cc server/http.cc PROPERTIES COMPILE_OPTIONS -O0
                                                                  SKIP_PRECOMPILE_HEADERS ON)
