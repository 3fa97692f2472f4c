# The host's half, which needs no CUDA.
tokenmill_module(cuda tokenmill_model)
set_property(SOURCE gpu.cc PROPERTY COMPILE_DEFINITIONS TOKENMILL_VERSION="${PROJECT_VERSION}")

if(NOT TOKENMILL_CUDA)
  return()
endif()

# The last also as PTX, which the driver compiles for newer cards.
set(CMAKE_CUDA_ARCHITECTURES "80-real;89-real;90" CACHE STRING "The cards to compile for")
set(CMAKE_CUDA_HOST_COMPILER ${CMAKE_CXX_COMPILER})
enable_language(CUDA)
find_package(CUDAToolkit 13 REQUIRED)

add_library(tokenmill_cuda_plugin MODULE plugin.cu)
set_target_properties(
  tokenmill_cuda_plugin PROPERTIES
  OUTPUT_NAME tokenmill-cuda
  CUDA_STANDARD 20
  CUDA_VISIBILITY_PRESET hidden
  CUDA_RUNTIME_LIBRARY Static
  LINKER_LANGUAGE CXX
  # The project's options are the host compiler's, and nvcc does not pass them on.
  COMPILE_OPTIONS "--expt-relaxed-constexpr;-Xcompiler=-Wall;$<$<BOOL:${TOKENMILL_WERROR}>:-Werror=all-warnings>")
target_include_directories(tokenmill_cuda_plugin PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(tokenmill_cuda_plugin PRIVATE TOKENMILL_VERSION="${PROJECT_VERSION}"
                           TOKENMILL_CUDA_PRIMITIVES="backends/cuda/kernels/primitives.h")
target_link_libraries(tokenmill_cuda_plugin PRIVATE CUDA::cublasLt)
target_link_options(tokenmill_cuda_plugin PRIVATE ${TOKENMILL_STATIC_RUNTIME} LINKER:--exclude-libs,ALL)
