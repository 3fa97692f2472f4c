# Compiles kernels/ into the library tokenmill_kernels_<name> and the namespace <name>, over the
# primitives of isa_<isa>.h. The remaining arguments are compiler options.
function(tokenmill_kernels name isa)
  file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/backends/cpu/kernels/*.cc)
  add_library(tokenmill_kernels_${name} STATIC ${sources})
  target_link_libraries(tokenmill_kernels_${name} PRIVATE tokenmill_base)
  target_compile_definitions(tokenmill_kernels_${name} PRIVATE TOKENMILL_ISA=${name}
                             TOKENMILL_ISA_HEADER="backends/cpu/kernels/isa_${isa}.h")
  # Always optimised, since the kernels count on inlining.
  target_compile_options(tokenmill_kernels_${name} PRIVATE -O2 -fno-math-errno ${ARGN})
  # These checks would keep a tile in memory, and a real model would take hours. ASan still checks
  # every access to weights, activations and KV.
  if(TOKENMILL_SANITIZE MATCHES address)
    target_compile_options(
      tokenmill_kernels_${name} PRIVATE -fno-sanitize-address-use-after-scope
      -fno-sanitize=alignment,bounds,null,object-size,pointer-overflow)
  endif()
  # TSan makes a call of each vector load. It watches the same source as the portable kernels.
  if(TOKENMILL_SANITIZE STREQUAL thread AND NOT isa STREQUAL portable)
    target_compile_options(tokenmill_kernels_${name} PRIVATE -fno-sanitize=thread)
  endif()
endfunction()

tokenmill_kernels(portable portable)
set(kernels tokenmill_kernels_portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  tokenmill_kernels(avx2 avx2 -march=haswell -mtune=generic)
  tokenmill_kernels(avx_vnni avx_vnni -march=haswell -mavxvnni -mtune=generic)
  tokenmill_kernels(avx512 avx512 -march=cascadelake -mtune=generic)
  list(APPEND kernels tokenmill_kernels_avx2 tokenmill_kernels_avx_vnni tokenmill_kernels_avx512)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  tokenmill_kernels(neon neon -march=armv8.2-a+dotprod)
  list(APPEND kernels tokenmill_kernels_neon)
endif()

tokenmill_module(cpu tokenmill_model ${kernels})
get_target_property(sources tokenmill_cpu SOURCES)
list(FILTER sources EXCLUDE REGEX "/cpu/kernels/")
set_property(TARGET tokenmill_cpu PROPERTY SOURCES ${sources})
target_compile_options(tokenmill_cpu PRIVATE ${TOKENMILL_VECTORISE})
