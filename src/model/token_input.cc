#include "model/token_input.h"

#include <algorithm>
#include <vector>

#include "base/error.h"

namespace tokenmill {

void TokenInput::read_embedding(const Matrix* table, float scale, std::span<float> values) const {
  if (const float* row = step_->embeddings.empty() ? nullptr : step_->embeddings[index_]) {
    std::copy_n(row, values.size(), values.begin());
    return;
  }
  if (table == nullptr) fail("the decoder takes embeddings, and was given a token's id");
  table->read_floats(step_->tokens[index_], 1, values.data());
  if (scale == 1) return;
  for (float& value : values) value *= scale;
}

void TokenInput::read_angles(const Rotary& rotary, float* angles) const {
  const RotaryTables& tables =
      step_->long_rotary && rotary.long_tables ? *rotary.long_tables : rotary.tables;
  const size_t pairs = tables.cos->columns();
  const auto read = [&](size_t row, float* to) {
    tables.cos->read_floats(row, 1, to);
    tables.sin->read_floats(row, 1, to + pairs);
  };
  if (step_->grid_positions.empty()) return read(position(), angles);
  if (rotary.axes.empty()) fail("the decoder has no rotary embedding for an image's grid");
  const auto [time, row, column] = step_->grid_positions[index_];
  read(time, angles);
  if (row == time && column == time) return;
  std::vector<float> others(4 * pairs);
  read(row, others.data());
  read(column, &others[2 * pairs]);
  for (size_t i = 0; i < 2 * pairs; ++i) {
    if (const size_t axis = rotary.axes[i % pairs]) angles[i] = others[(axis - 1) * 2 * pairs + i];
  }
}

}  // namespace tokenmill
