#include "engine/generator_params.h"

#include <utility>

#include "base/error.h"

namespace tokenmill {

std::vector<std::span<const int32_t>> cut_into_rows(std::span<const int32_t> tokens, size_t count) {
  const size_t length = tokens.size() / count;
  std::vector<std::span<const int32_t>> rows(count);
  for (size_t row = 0; row < count; ++row) rows[row] = tokens.subspan(row * length, length);
  return rows;
}

std::vector<std::span<const int32_t>> rows_of(const Tensor& input_ids) {
  const std::vector<int64_t>& shape = input_ids.shape();
  if (shape.empty() || shape.size() > 2) {
    fail("input_ids has {} dimensions, and should have 1 or 2", shape.size());
  }
  if (input_ids.int32s().empty()) fail("input_ids has no tokens");
  return cut_into_rows(input_ids.int32s(), shape.size() == 2 ? shape[0] : 1);
}

void GeneratorParams::set_prompt(TokenRows rows) {
  if (rows.empty()) fail("the prompt has no sequences");
  std::vector<std::vector<int32_t>> copy;
  for (const std::span<const int32_t> row : rows) {
    if (row.empty()) fail("sequence {} of the prompt has no tokens", copy.size());
    copy.emplace_back(row.begin(), row.end());
  }
  search.set_number("batch_size", static_cast<double>(rows.size()));
  prompt = std::move(copy);
}

void GeneratorParams::set_prompt(std::span<const int32_t> tokens, size_t length,
                                 size_t batch_size) {
  if (tokens.empty() || batch_size == 0 || tokens.size() % batch_size != 0 ||
      tokens.size() / batch_size != length) {
    fail("{} tokens do not make a prompt of {} rows of {}", tokens.size(), batch_size, length);
  }
  set_prompt(cut_into_rows(tokens, batch_size));
}

void GeneratorParams::set_inputs(const NamedTensors& tensors) {
  NamedTensors inputs = tensors;
  const auto ids = inputs.extract("input_ids");
  inputs.insert(model_inputs.begin(), model_inputs.end());
  if (ids) set_prompt(rows_of(*ids.mapped()));
  model_inputs = std::move(inputs);
}

}  // namespace tokenmill
