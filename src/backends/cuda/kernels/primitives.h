#pragma once

// All that the kernels use of CUDA. The tests have a twin of this file, over which the same kernels
// run on the host.

#include <cstddef>
#include <cstdint>

#define TOKENMILL_DEVICE __device__ __forceinline__
#define TOKENMILL_UNROLL _Pragma("unroll")
// Enough loads in flight to wait for memory once, not once for each.
#define TOKENMILL_UNROLL_LOADS _Pragma("unroll 8")

namespace tokenmill::cuda {

TOKENMILL_DEVICE int thread_index() { return threadIdx.x; }
TOKENMILL_DEVICE int thread_count() { return blockDim.x; }
TOKENMILL_DEVICE int block_index(int axis) {
  return axis == 0 ? blockIdx.x : axis == 1 ? blockIdx.y : blockIdx.z;
}
TOKENMILL_DEVICE int block_count(int axis) {
  return axis == 0 ? gridDim.x : axis == 1 ? gridDim.y : gridDim.z;
}

TOKENMILL_DEVICE std::byte* shared_memory() {
  extern __shared__ __align__(128) std::byte memory[];
  return memory;
}

TOKENMILL_DEVICE void sync_block() { __syncthreads(); }
TOKENMILL_DEVICE void sync_warp() { __syncwarp(); }
TOKENMILL_DEVICE void fence_device() { __threadfence(); }
TOKENMILL_DEVICE int fetch_add(int* to, int value) { return atomicAdd(to, value); }
// Unlike +=, it does not wait for the old value.
TOKENMILL_DEVICE void add_later(float* to, float value) { atomicAdd(to, value); }

// From compute capability 9.0, the next kernel may start while this one runs. Until it has waited,
// it may read only what no kernel of the step writes, and may write only shared memory.
TOKENMILL_DEVICE void let_next_kernel_start() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}
TOKENMILL_DEVICE void wait_for_earlier_kernels() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

// The value of the lane whose number differs from this one's in the bits of `mask`.
TOKENMILL_DEVICE float exchange(float value, int mask) {
  return __shfl_xor_sync(0xFFFFFFFF, value, mask);
}

TOKENMILL_DEVICE uint32_t shared_address(const void* pointer) {
  return static_cast<uint32_t>(__cvta_generic_to_shared(pointer));
}

// Starts to copy 16 bytes to shared memory, or to write zeros there unless `valid`.
TOKENMILL_DEVICE void copy_later(void* to, const void* from, bool valid = true) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(to)), "l"(from),
               "r"(valid ? 16 : 0)
               : "memory");
}
TOKENMILL_DEVICE void end_copy_group() { asm volatile("cp.async.commit_group;" ::: "memory"); }
// Of this thread's groups, all but the latest few.
template <int Pending>
TOKENMILL_DEVICE void wait_for_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
}

// Four 8 x 8 matrices of halves from shared memory. Each lane names a row, and gets elements
// (lane / 4, 2 * (lane % 4)) and the next of each matrix, or of its transpose.
template <bool Transposed>
TOKENMILL_DEVICE void load_matrices(uint32_t (&to)[4], const void* row) {
  if constexpr (Transposed) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0,%1,%2,%3}, [%4];"
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                 : "r"(shared_address(row))
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                 : "r"(shared_address(row))
                 : "memory");
  }
}

// sums (16 x 8) += a (16 x 16) * b (16 x 8), across a warp. With g = lane / 4 and
// c = 2 * (lane % 4), a lane has pairs: of sums at (g, c) and (g + 8, c); of a at those and at the
// same 8 columns on; and of b, down column g, from rows c and c + 8.
template <bool BFloat>
TOKENMILL_DEVICE void multiply_add(float (&sums)[4], const uint32_t (&a)[4], uint32_t b0,
                                   uint32_t b1) {
#define TOKENMILL_MMA(type)                                                 \
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32." type "." type       \
               ".f32"                                                       \
               " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"     \
               : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3]) \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1))
  if constexpr (BFloat) {
    TOKENMILL_MMA("bf16");
  } else {
    TOKENMILL_MMA("f16");
  }
#undef TOKENMILL_MMA
}

// Two halves, the first in the low bits. fp16 is clamped to its finite range.
TOKENMILL_DEVICE uint32_t to_pair(float first, float second, bool bfloat = false) {
  uint32_t pair;
  if (bfloat) {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
  } else {
    asm("cvt.rn.satfinite.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
  }
  return pair;
}

// Of pairs of fp16.
TOKENMILL_DEVICE uint32_t subtract_pairs(uint32_t a, uint32_t b) {
  asm("sub.rn.f16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
  return a;
}
// By the low or the high half of `factors`, which the instruction chooses at no cost.
TOKENMILL_DEVICE uint32_t scale_pair(uint32_t pair, uint32_t factors, bool high) {
  if (high) {
    asm("{.reg .b16 l, h; .reg .b32 f; mov.b32 {l, h}, %1; mov.b32 f, {h, h};"
        " mul.rn.f16x2 %0, %0, f;}"
        : "+r"(pair)
        : "r"(factors));
  } else {
    asm("{.reg .b16 l, h; .reg .b32 f; mov.b32 {l, h}, %1; mov.b32 f, {l, l};"
        " mul.rn.f16x2 %0, %0, f;}"
        : "+r"(pair)
        : "r"(factors));
  }
  return pair;
}

// (value & mask) | bits. The compiler would spend two instructions, as one has room for only one
// constant.
TOKENMILL_DEVICE uint32_t mask_and_set(uint32_t value, uint32_t mask, uint32_t bits) {
  asm("lop3.b32 %0, %0, %1, %2, 0xEA;" : "+r"(value) : "r"(mask), "r"(bits));
  return value;
}
// Each hex digit of `choices` picks a byte: 0 to 3 from `low`, and 4 to 7 from `high`.
TOKENMILL_DEVICE uint32_t pick_bytes(uint32_t low, uint32_t high, uint32_t choices) {
  return __byte_perm(low, high, choices);
}

TOKENMILL_DEVICE float power_of_two(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}
// Within 2 units of the last place, and 0 for a divisor past 2^126.
TOKENMILL_DEVICE float divide(float a, float b) { return __fdividef(a, b); }
TOKENMILL_DEVICE uint32_t bits_of(float value) { return __float_as_uint(value); }
TOKENMILL_DEVICE float float_from(uint32_t bits) { return __uint_as_float(bits); }

}  // namespace tokenmill::cuda
