// Measures the two limits of this machine: how fast it reads memory, which bounds decode, and how
// fast it multiplies bytes, which bounds prefill.
//
// Usage: probe THREADS. Each line of input gets a line of JSON back.

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdio>
#include <iostream>
#include <string>

#include "base/os/virtual_memory.h"
#include "base/stopwatch.h"
#include "base/team.h"

namespace tokenmill {
namespace {

// The widest vector, and the cheapest way to add the products of its bytes to a sum.
#if defined(__AVX512VNNI__)
#define VECTOR_BYTES 64
#define DOT_ADD "vpdpbusd %2, %2, %0"
#elif defined(__AVXVNNI__)
#define VECTOR_BYTES 32
#define DOT_ADD "%{vex%} vpdpbusd %2, %2, %0"
#elif defined(__AVX2__)
#define VECTOR_BYTES 32
#define DOT_ADD "vpmaddubsw %2, %2, %1\n\tvpaddw %1, %0, %0"  // never widened, as a kernel must
#elif defined(__ARM_FEATURE_DOTPROD)
#define VECTOR_BYTES 16
#define DOT_ADD "sdot %0.4s, %2.16b, %2.16b"
#else
#error "The probe needs AVX2, or NEON with dot products"
#endif

using Vector = int32_t __attribute__((vector_size(VECTOR_BYTES)));

// Volatile, so that none is merged or left out.
inline void dot_add(Vector& sum, Vector bytes) {
  Vector products;
#ifdef __aarch64__
  asm volatile(DOT_ADD : "+w"(sum), "=&w"(products) : "w"(bytes));
#else
  asm volatile(DOT_ADD : "+x"(sum), "=&x"(products) : "x"(bytes));
#endif
}

double int8_operations_per_second(size_t threads) {
  constexpr size_t kSums = 12;  // enough for two units with a latency of five, or four of three
  constexpr size_t kRepeats = 1 << 20;
  const size_t tasks = 64 * threads;
  Team team(threads);
  const Stopwatch watch;
  team.for_each(tasks, [](size_t task, size_t) {
    std::array<Vector, kSums> sums{};
    const Vector bytes = Vector{} + static_cast<int32_t>(0x0b070503 + task);
    for (size_t repeat = 0; repeat < kRepeats; ++repeat) {
#pragma GCC unroll 12
      for (size_t index = 0; index < kSums; ++index) dot_add(sums[index], bytes);
    }
  });
  return 2.0 * sizeof(Vector) * kSums * kRepeats * static_cast<double>(tasks) / watch.seconds();
}

constexpr size_t kMemoryBytes = size_t{1} << 30;  // far more than any cache, and like a 1.7B model
constexpr size_t kLineVectors = 64 / sizeof(Vector);

// A thread reads kStreams places at once, and asks for each kAhead lines early.
template <size_t kStreams, size_t kAhead>
double bytes_per_second(const Vector* memory, size_t threads) {
  constexpr size_t kTaskVectors = (4 << 20) / sizeof(Vector);
  // An odd number of lines, so that the streams fall in different sets of the cache.
  constexpr size_t kStreamVectors = kTaskVectors / kStreams - 65 * kLineVectors;
  static_assert(kAhead <= 65);
  constexpr size_t kTasks = kMemoryBytes / sizeof(Vector) / kTaskVectors;
  constexpr size_t kPasses = 2;
  Team team(threads);
  const Stopwatch watch;
  for (size_t pass = 0; pass < kPasses; ++pass) {
    team.for_each(kTasks, [memory](size_t task, size_t) {
      const volatile Vector* start = memory + task * kTaskVectors;
      for (size_t line = 0; line < kStreamVectors; line += kLineVectors) {
#pragma GCC unroll 8
        for (size_t stream = 0; stream < kStreams; ++stream) {
          const volatile Vector* from = start + stream * kStreamVectors + line;
          if (kAhead > 0)
            __builtin_prefetch(const_cast<const Vector*>(from) + kAhead * kLineVectors);
#pragma GCC unroll 4
          for (size_t index = 0; index < kLineVectors; ++index) {
            [[maybe_unused]] const Vector read = from[index];
          }
        }
      }
    });
  }
  return kPasses * kTasks * kStreams * kStreamVectors * sizeof(Vector) / watch.seconds();
}

// Processors differ in which form suits their prefetchers.
double best_bytes_per_second(const Vector* memory, size_t threads) {
  double best = 0;
  for (const auto form : {bytes_per_second<1, 0>, bytes_per_second<2, 0>, bytes_per_second<4, 0>,
                          bytes_per_second<8, 0>, bytes_per_second<1, 32>, bytes_per_second<2, 16>,
                          bytes_per_second<4, 16>, bytes_per_second<8, 8>}) {
    best = std::max(best, form(memory, threads));
  }
  return best;
}

void serve(size_t threads) {
  const VirtualMemory memory(kMemoryBytes, VirtualMemory::Pages::kHuge);
  // Until they are written, all pages are one page of zeros.
  std::fill_n(memory.data<char>(), kMemoryBytes, 1);
  std::puts("false");  // to the question of whether this program loaded the library
  std::fflush(stdout);
  for (std::string line; std::getline(std::cin, line); std::fflush(stdout)) {
    const double bandwidth = best_bytes_per_second(memory.data<Vector>(), threads);
    std::printf("{\"bandwidth\": %.0f, \"int8_peak\": %.0f}\n", bandwidth,
                int8_operations_per_second(threads));
  }
}

}  // namespace
}  // namespace tokenmill

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  tokenmill::serve(std::stoul(argv[1]));
}
