#include "formats/checkpoint_parts.h"

#include <string_view>
#include <utility>

#include "base/error.h"
#include "formats/quantise.h"

namespace tokenmill {

Activation activation_named(const JsonValue& name) {
  constexpr std::pair<std::string_view, Activation> kActivations[] = {
      {"silu", Activation::kSilu},          {"swish", Activation::kSilu},
      {"gelu", Activation::kGelu},          {"gelu_new", Activation::kTanhGelu},
      {"gelu_fast", Activation::kTanhGelu}, {"gelu_pytorch_tanh", Activation::kTanhGelu}};
  std::string known;
  for (const auto& [spelling, activation] : kActivations) {
    if (spelling == name.text()) return activation;
    known += formatted("{}{}", known.empty() ? "" : ", ", spelling);
  }
  throw Unsupported(formatted("{}; the supported activations are {}", name.describe(), known));
}

void check_unquantised(const JsonValue& root) {
  const auto value = root.find("quantization_config");
  if (!value) return;
  throw Unsupported(
      value->find("quant_method").value_or(*value).describe() +
      ", which is not supported: use the unquantised checkpoint, which is quantised as it loads");
}

MatrixPtr in_form(CheckpointWeights weights, MatrixPtr floats) {
  if (weights == CheckpointWeights::kOriginal) return floats;
  return quantised(std::move(floats), weights == CheckpointWeights::kInt4 ? 4 : 8);
}

Linear take_linear(Safetensors& tensors, const std::string& name, size_t rows, size_t columns,
                   bool biased) {
  Linear linear{tensors.take_matrix(name + ".weight", rows, columns), {}};
  if (biased) linear.bias = tensors.take_vector(name + ".bias", rows);
  return linear;
}

Norm take_layer_norm(Safetensors& tensors, const std::string& name, size_t size, float epsilon) {
  return {tensors.take_vector(name + ".weight", size), epsilon, true,
          tensors.take_vector(name + ".bias", size)};
}

void refuse_unused(const std::filesystem::path& folder, const std::string& tensor) {
  throw Unsupported(formatted(
      "the checkpoint in {} has a tensor {}, which the model in its config.json does not use",
      folder.string(), tensor));
}

}  // namespace tokenmill
