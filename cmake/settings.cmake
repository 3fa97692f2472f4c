set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# Some package asks for this later on, so a second configure would otherwise rebuild everything.
set(THREADS_PREFER_PTHREAD_FLAG ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# Without -ffp-contract=off the compiler fuses some multiply-adds and not others, and a position's
# logits would depend on which kernel computed them.
add_compile_options(-Wall -Wextra -Wshadow -ffp-contract=off)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64")
  # As on x86, so that what the tests show there about bytes of text holds here too.
  add_compile_options(-fsigned-char)
endif()
if(TOKENMILL_WERROR)
  add_compile_options(-Werror)
endif()
if(TOKENMILL_SANITIZE)
  add_compile_options(-fsanitize=${TOKENMILL_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${TOKENMILL_SANITIZE})
else()
  # For what we ship, since the host's C++ library may be older. Sanitizers need the shared one.
  set(TOKENMILL_STATIC_RUNTIME -static-libstdc++ -static-libgcc)
endif()

# For modules with hot loops: at -O2 GCC vectorises none whose length it does not know.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  set(TOKENMILL_VECTORISE -fvect-cost-model=dynamic)
endif()

# Parsing these takes longer than compiling most of our files, so it is done once.
set(TOKENMILL_COMMON_HEADERS <algorithm> <filesystem> <format> <functional> <map> <memory> <mutex>
                             <optional> <span> <string> <vector>)

# Builds every source under the current folder as the static library tokenmill_<name>, which links
# the remaining arguments.
function(tokenmill_module name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
  add_library(tokenmill_${name} STATIC ${sources})
  target_include_directories(tokenmill_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(tokenmill_${name} PUBLIC ${ARGN})
  if(name STREQUAL "base")
    target_precompile_headers(tokenmill_base PRIVATE ${TOKENMILL_COMMON_HEADERS})
  elseif(NOT CMAKE_DISABLE_PRECOMPILE_HEADERS)
    target_precompile_headers(tokenmill_${name} REUSE_FROM tokenmill_base)
  endif()
endfunction()
