tokenmill_test(cpu tokenmill_cpu tokenmill_reference)

# The source, tile shapes and layouts of these sets, on a processor with AVX2 alone.
foreach(isa avx_vnni avx512)
  if(TARGET tokenmill_kernels_${isa})
    tokenmill_kernels(${isa}_emulated ${isa} -march=haswell -O0 -Wno-psabi
                      -include ${CMAKE_CURRENT_SOURCE_DIR}/emulated_${isa}.h)
    target_link_libraries(cpu_test PRIVATE tokenmill_kernels_${isa}_emulated)
  endif()
endforeach()
