tokenmill_test(cpu tokenmill_cpu)

if(TARGET tokenmill_kernels_avx512)
  # The AVX-512 source, tile shapes and layouts, on a processor with AVX2 alone.
  tokenmill_kernels(avx512_emulated avx512 -march=haswell -O0 -Wno-psabi
                    -include ${CMAKE_CURRENT_SOURCE_DIR}/emulated_intrinsics.h)
  target_link_libraries(cpu_test PRIVATE tokenmill_kernels_avx512_emulated)
endif()
