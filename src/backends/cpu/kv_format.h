#pragma once

#include <cstddef>

#include "backends/cpu/kernels.h"
#include "model/runner.h"

namespace tokenmill::cpu {

// One head's keys and values in one page, in the layout that kPageSize describes.
class KvFormat {
 public:
  KvFormat(const Kernels& kernels, KvType type, size_t head_size);

  KvType type() const { return type_; }
  size_t head_size() const { return head_size_; }
  size_t head_bytes() const { return head_bytes_; }

  // Stores one position. It reads `key` and `value` in whole blocks, and may change `key`.
  void write(std::byte* head, size_t slot, float* key, const float* value) const;

  // Gives back one position's key or value.
  void read(const std::byte* head, size_t slot, CachePart part, float* out) const;

  // Gives a query the form that meets the keys, in place. It reads whole blocks. In int16 that form
  // is the codes, and then a float for their scale.
  void prepare_query(float* query) const;

 private:
  // Takes a head to the basis that int8 keys are stored in, or back.
  void change_basis(float* head) const;

  const Kernels* kernels_;
  KvType type_;
  size_t head_size_;
  size_t head_bytes_;
};

}  // namespace tokenmill::cpu
