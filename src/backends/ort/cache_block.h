#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "backends/ort/roles.h"
#include "backends/ort/session.h"
#include "base/os/virtual_memory.h"
#include "base/tensor.h"

namespace tokenmill::ort {

// The cache of a batch, a row for each sequence, laid out as the graph takes it. It starts as
// zeros.
//
// A tensor that is updated in place has room for `capacity` positions after each head. Any other
// has two buffers, which change places after a run, and is exactly `width` positions long.
class CacheBlock {
 public:
  CacheBlock(std::span<const CacheTensor> tensors, size_t rows, size_t capacity, size_t width);

  size_t rows() const { return rows_; }
  // Whether a run can take the rows from `first` positions to `end`.
  bool fits(size_t first, size_t end) const;

  // Takes the state, and the first positions of the keys and values.
  void copy_row(const CacheBlock& from, size_t from_row, size_t to_row, size_t positions);
  // Where those are, a piece after another.
  std::vector<std::span<std::byte>> pieces(size_t row, size_t positions) const;
  static size_t row_bytes(std::span<const CacheTensor> tensors, size_t positions);
  // [1, heads, positions, head size]. `part` is 1 for the values of a tensor that has keys too.
  Tensor read(size_t tensor, size_t part, size_t row, size_t positions) const;

  // Binds the tensors for a run that ends at `end` positions.
  void bind(size_t end, Bindings& inputs, Bindings& outputs);
  // Makes that run's outputs the next one's inputs.
  void advance(size_t end);

 private:
  struct Buffer {
    VirtualMemory memory;
    Value value{nullptr, nullptr};
    size_t value_positions = 0;
  };

  struct Slot {
    const CacheTensor* tensor;
    size_t parts;
    size_t heads;
    size_t position_bytes;  // of one head; or of a row's whole state
    Buffer past = {};
    Buffer present = {};
  };

  size_t positions_in(const Slot& slot, size_t width) const;
  std::byte* head_start(const Slot& slot, size_t part, size_t row, size_t head) const;
  OrtValue* value_of(const Slot& slot, Buffer& buffer, size_t width);

  std::vector<Slot> slots_;
  size_t rows_;
  size_t capacity_;
  size_t width_;
  bool has_exact_width_ = false;
  std::vector<int64_t> shape_;
};

}  // namespace tokenmill::ort
