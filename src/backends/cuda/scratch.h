#pragma once

#include <cstddef>
#include <vector>

#include "backends/cuda/gpu.h"
#include "base/arithmetic.h"

namespace tokenmill::cuda {

// Hands out zeroed memory on the card, and keeps it. Without a card it only counts the bytes.
class Scratch {
 public:
  explicit Scratch(const Gpu* gpu) : gpu_(gpu) {}

  template <class T>
  T* values(size_t count) {
    bytes_ += count * sizeof(T);
    return gpu_ == nullptr
               ? nullptr
               : buffers_.emplace_back(gpu_->zeros(count * sizeof(T))).template data<T>();
  }

  template <class T>
  Rows<T> rows(size_t count, size_t width) {
    const size_t stride = round_up(width, kRowPadding);
    return {values<T>(count * stride), static_cast<int>(stride)};
  }

  size_t bytes() const { return bytes_; }

 private:
  const Gpu* gpu_;
  std::vector<Buffer> buffers_;
  size_t bytes_ = 0;
};

}  // namespace tokenmill::cuda
