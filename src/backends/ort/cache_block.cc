#include "backends/ort/cache_block.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace tokenmill::ort {
namespace {

void set_shape(const CacheTensor& tensor, size_t rows, size_t positions,
               std::vector<int64_t>& shape) {
  shape = tensor.shape;
  shape[tensor.row_axis()] = rows;
  if (tensor.has_positions()) shape[tensor.row_axis() + 2] = positions;
}

// Fails on overflow, since the sizes come from the model's files.
size_t count_bytes(const CacheTensor& tensor, size_t rows, size_t positions) {
  std::vector<int64_t> shape;
  set_shape(tensor, rows, positions, shape);
  std::byte unread{};
  return Tensor(tensor.type, std::move(shape), &unread).bytes().size();
}

}  // namespace

CacheBlock::CacheBlock(std::span<const CacheTensor> tensors, size_t rows, size_t capacity,
                       size_t width)
    : rows_(rows), capacity_(capacity), width_(width) {
  slots_.reserve(tensors.size());
  for (const CacheTensor& tensor : tensors) {
    const size_t parts = tensor.row_axis() + 1;
    const size_t heads = tensor.has_positions() ? tensor.shape[tensor.row_axis() + 1] : 1;
    Slot slot{&tensor, parts, heads, count_bytes(tensor, 1, 1) / parts / heads};
    const size_t bytes = count_bytes(tensor, rows, capacity);
    slot.past.memory = VirtualMemory(bytes);
    if (!tensor.in_place) slot.present.memory = VirtualMemory(bytes);
    has_exact_width_ |= tensor.has_positions() && !tensor.in_place;
    slots_.push_back(std::move(slot));
  }
}

bool CacheBlock::fits(size_t first, size_t end) const {
  return end <= capacity_ && (!has_exact_width_ || first == width_);
}

size_t CacheBlock::positions_in(const Slot& slot, size_t width) const {
  if (!slot.tensor->has_positions()) return 1;
  return slot.tensor->in_place ? capacity_ : width;
}

std::byte* CacheBlock::head_start(const Slot& slot, size_t part, size_t row, size_t head) const {
  const size_t index = (part * rows_ + row) * slot.heads + head;
  return slot.past.memory.data() + index * positions_in(slot, width_) * slot.position_bytes;
}

void CacheBlock::copy_row(const CacheBlock& from, size_t from_row, size_t to_row,
                          size_t positions) {
  const std::vector<std::span<std::byte>> sources = from.pieces(from_row, positions);
  for (size_t index = 0; const std::span<std::byte> piece : pieces(to_row, positions)) {
    std::ranges::copy(sources[index++], piece.begin());
  }
}

std::vector<std::span<std::byte>> CacheBlock::pieces(size_t row, size_t positions) const {
  std::vector<std::span<std::byte>> pieces;
  for (const Slot& slot : slots_) {
    const size_t bytes = (slot.tensor->has_positions() ? positions : 1) * slot.position_bytes;
    for (size_t part = 0; part < slot.parts; ++part) {
      for (size_t head = 0; head < slot.heads; ++head) {
        pieces.emplace_back(head_start(slot, part, row, head), bytes);
      }
    }
  }
  return pieces;
}

size_t CacheBlock::row_bytes(std::span<const CacheTensor> tensors, size_t positions) {
  size_t bytes = 0;
  for (const CacheTensor& tensor : tensors) bytes += count_bytes(tensor, 1, positions);
  return bytes;
}

Tensor CacheBlock::read(size_t tensor, size_t part, size_t row, size_t positions) const {
  const Slot& slot = slots_[tensor];
  Tensor copy(slot.tensor->type, {1, static_cast<int64_t>(slot.heads),
                                  static_cast<int64_t>(positions), slot.tensor->shape.back()});
  const size_t bytes = positions * slot.position_bytes;
  for (size_t head = 0; head < slot.heads && bytes > 0; ++head) {
    std::memcpy(&copy.bytes()[head * bytes], head_start(slot, part, row, head), bytes);
  }
  return copy;
}

// A buffer keeps its value for as long as its shape lasts.
OrtValue* CacheBlock::value_of(const Slot& slot, Buffer& buffer, size_t width) {
  const size_t positions = positions_in(slot, width);
  if (!buffer.value || buffer.value_positions != positions) {
    set_shape(*slot.tensor, rows_, positions, shape_);
    const size_t bytes = slot.parts * rows_ * slot.heads * positions * slot.position_bytes;
    buffer.value = borrow(slot.tensor->type, shape_, {buffer.memory.data(), bytes});
    buffer.value_positions = positions;
  }
  return buffer.value.get();
}

void CacheBlock::bind(size_t end, Bindings& inputs, Bindings& outputs) {
  for (Slot& slot : slots_) {
    OrtValue* past = value_of(slot, slot.past, width_);
    inputs.add(slot.tensor->past, past);
    outputs.add(slot.tensor->present,
                slot.tensor->in_place ? past : value_of(slot, slot.present, end));
  }
}

void CacheBlock::advance(size_t end) {
  for (Slot& slot : slots_) {
    if (!slot.tensor->in_place) std::swap(slot.past, slot.present);
  }
  width_ = end;
}

}  // namespace tokenmill::ort
