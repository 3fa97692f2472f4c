#include "backends/ort/cross_tensors.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/error.h"
#include "model/graph_roles.h"

namespace tokenmill::ort {
namespace {

std::vector<int64_t> with_rows(std::vector<int64_t> shape, size_t rows) {
  shape[0] = static_cast<int64_t>(rows);
  return shape;
}

Tensor first_row_repeated(const Tensor& tensor, size_t count) {
  const std::span row = tensor.bytes().first(tensor.bytes().size() / tensor.shape()[0]);
  Tensor repeated(tensor.type(), with_rows(tensor.shape(), count));
  for (size_t i = 0; i < count; ++i) {
    std::ranges::copy(row, repeated.bytes().subspan(i * row.size()).begin());
  }
  return repeated;
}

}  // namespace

std::optional<std::string> encoder_output_for(const Config& config, const std::string& input) {
  constexpr std::pair<std::string_view, const char*> kSources[] = {
      {"cross_past_key_names", "cross_present_key_names"},
      {"cross_past_value_names", "cross_present_value_names"},
      {"encoder_hidden_states", "encoder_hidden_states"}};
  if (!config.encoder) return std::nullopt;
  // Unless the config says otherwise, a role's name is that of its input.
  const Role role = find_role(config.decoder.inputs, input).value_or(Role{input});
  for (const auto& [taken, given] : kSources) {
    if (role.name == taken) return name_for_layer(config.encoder->outputs.at(given), role.layer);
  }
  return std::nullopt;
}

void CrossTensors::add(const std::string& input, const Tensor& tensor) {
  if (tensor.shape().empty() || tensor.shape()[0] != 1) {
    fail("the encoder gave a tensor of {} for \"{}\", and was given one clip",
         describe_shape(tensor.shape()), input);
  }
  tensors_.emplace(input, first_row_repeated(tensor, 1));
}

Tensor CrossTensors::rows(const std::string& input, size_t count) const {
  Tensor& tensor = tensors_.at(input);
  if (std::cmp_less(tensor.shape()[0], count)) tensor = first_row_repeated(tensor, count);
  return {tensor.type(), with_rows(tensor.shape(), count), tensor.data()};
}

}  // namespace tokenmill::ort
