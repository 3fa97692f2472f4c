#include "model/transformer.h"

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>

#include "base/error.h"

namespace tokenmill {
namespace {

// Far beyond any real model, and small enough that no product of sizes overflows.
constexpr size_t kMaxSize = size_t{1} << 24;

void check_shape(const Shape& shape) {
  const std::pair<const char*, size_t> sizes[] = {
      {"vocabulary size", shape.vocab_size},          {"hidden size", shape.hidden_size},
      {"feed-forward size", shape.feed_forward_size}, {"number of heads", shape.heads},
      {"number of KV heads", shape.kv_heads},         {"head size", shape.head_size}};
  for (const auto& [name, size] : sizes) {
    if (size == 0 || size > kMaxSize) fail("the {} is {}, not 1 to {}", name, size, kMaxSize);
  }
  if (shape.heads % shape.kv_heads != 0) {
    fail("{} heads cannot share {} KV heads evenly", shape.heads, shape.kv_heads);
  }
}

void check(const Matrix& matrix, size_t rows, size_t columns, const std::string& name) {
  if (matrix.rows() != rows || matrix.columns() != columns) {
    fail("{} is {} x {}, and should be {} x {}", name, matrix.rows(), matrix.columns(), rows,
         columns);
  }
}

void check(const Linear& linear, size_t rows, size_t columns, const std::string& name) {
  check(*linear.weight, rows, columns, name);
  if (!linear.bias.empty() && linear.bias.size() != rows) {
    fail("{} has {} biases, and should have {}", name, linear.bias.size(), rows);
  }
}

void check(const Norm& norm, size_t size, const std::string& name) {
  if (norm.weight.size() != size) {
    fail("{} has {} weights, and should have {}", name, norm.weight.size(), size);
  }
  if (!std::isfinite(norm.epsilon) || norm.epsilon < 0) {
    fail("{} has an epsilon of {}", name, norm.epsilon);
  }
}

}  // namespace

Linear stack(const std::vector<Linear>& parts) {
  const bool biased = std::ranges::any_of(parts, [](auto& part) { return !part.bias.empty(); });
  std::vector<MatrixPtr> weights;
  std::vector<float> bias;
  for (const Linear& part : parts) {
    weights.push_back(part.weight);
    bias.insert(bias.end(), part.bias.begin(), part.bias.end());
    if (biased && part.bias.empty()) bias.resize(bias.size() + part.weight->rows());
  }
  return {stack_rows(std::move(weights)), std::move(bias)};
}

void validate(const Transformer& model) {
  const Shape& shape = model.shape;
  const size_t hidden = shape.hidden_size;
  check_shape(shape);
  const Matrix& cos = *model.rotary.cos;
  check(*model.rotary.sin, cos.rows(), cos.columns(), "the rotary sine table");
  if (2 * cos.columns() > shape.head_size) {
    fail("the rotary tables turn {} values of a head of {}", 2 * cos.columns(), shape.head_size);
  }
  check(*model.embedding, shape.vocab_size, hidden, "the embedding");
  if (model.layers.empty()) fail("the model has no layers");
  for (size_t index = 0; index < model.layers.size(); ++index) {
    const Layer& layer = model.layers[index];
    const auto name = [&](const char* part) { return formatted("layer {}'s {}", index, part); };
    check(layer.attention_norm, hidden, name("attention norm"));
    check(layer.qkv, (shape.heads + 2 * shape.kv_heads) * shape.head_size, hidden,
          name("QKV projection"));
    check(layer.attention_output, hidden, shape.heads * shape.head_size,
          name("attention output projection"));
    check(layer.feed_forward_norm, hidden, name("feed-forward norm"));
    check(layer.gate_up, 2 * shape.feed_forward_size, hidden, name("gate and up projection"));
    check(layer.down, hidden, shape.feed_forward_size, name("down projection"));
  }
  check(model.final_norm, hidden, "the final norm");
  check(model.head, shape.vocab_size, hidden, "the vocabulary projection");
}

}  // namespace tokenmill
