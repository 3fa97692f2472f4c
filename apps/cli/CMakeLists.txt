find_package(CLI11 REQUIRED)
find_package(CURL 7.85 REQUIRED)
find_package(OpenSSL 3 REQUIRED COMPONENTS Crypto)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
add_executable(tokenmill_cli ${sources})
set_target_properties(tokenmill_cli PROPERTIES OUTPUT_NAME tokenmill)
target_include_directories(tokenmill_cli PRIVATE ${PROJECT_SOURCE_DIR}/apps)
target_link_libraries(tokenmill_cli PRIVATE tokenmill tokenmill_base CLI11::CLI11 CURL::libcurl
                                            OpenSSL::Crypto)
target_link_options(tokenmill_cli PRIVATE ${TOKENMILL_STATIC_RUNTIME})
target_precompile_headers(tokenmill_cli PRIVATE ${TOKENMILL_COMMON_HEADERS} <chrono>
                                                <nlohmann/json.hpp>)
# CLI11 takes far longer to optimise than it ever runs.
set_source_files_properties(main.cc PROPERTIES COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)
