add_library(tokenmill_cuda_emulated MODULE device.cc threads.cc
            ${PROJECT_SOURCE_DIR}/src/base/float_types.cc)
set_target_properties(tokenmill_cuda_emulated PROPERTIES OUTPUT_NAME tokenmill-cuda-emulated
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
target_include_directories(tokenmill_cuda_emulated PRIVATE ${PROJECT_SOURCE_DIR}/src
                           ${PROJECT_SOURCE_DIR}/tests)
target_compile_definitions(tokenmill_cuda_emulated PRIVATE
                           TOKENMILL_CUDA_PRIMITIVES="backends/cuda_emulator/primitives.h")
# Kernels read memory as any type, and sanitizers lose track of fibers' stacks.
target_compile_options(tokenmill_cuda_emulated PRIVATE -O2 -fno-strict-aliasing -fno-sanitize=all)
target_link_options(tokenmill_cuda_emulated PRIVATE ${TOKENMILL_STATIC_RUNTIME}
                    LINKER:--exclude-libs,ALL)
