#pragma once

#include <algorithm>
#include <cstddef>

#include "backends/cpu/layout.h"
#include "base/arithmetic.h"
#include "base/os/virtual_memory.h"

namespace tokenmill::cpu {

// Rows of floats, each padded with zeros to kBlock. Rows that are never used cost nothing.
class Rows {
 public:
  Rows(size_t count, size_t width)
      : stride_(round_up(width, kBlock)),
        bytes_(count * stride_ * sizeof(float)),
        memory_(bytes_) {}

  float* operator[](size_t row) const { return memory_.data<float>() + row * stride_; }
  size_t stride() const { return stride_; }
  size_t bytes() const { return bytes_; }

  void move_up(size_t from, size_t to) const {
    if (from != to) std::copy_n((*this)[from], stride_, (*this)[to]);
  }

 private:
  size_t stride_;
  size_t bytes_;
  VirtualMemory memory_;
};

}  // namespace tokenmill::cpu
