#include "backends/cpu/reference.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace tokenmill::cpu::reference {
namespace {

double dot(const Vector& a, const Vector& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

Vector row_of(const Matrix& matrix, size_t row) {
  std::vector<float> values(matrix.columns());
  matrix.read_floats(row, 1, values.data());
  return {values.begin(), values.end()};
}

void add(Vector& to, const Vector& x, double factor = 1) {
  for (size_t i = 0; i < to.size(); ++i) to[i] += factor * x[i];
}

Vector rotate(const Rotary& rotary, size_t position, Vector head) {
  const Vector cos = row_of(*rotary.cos, position);
  const Vector sin = row_of(*rotary.sin, position);
  for (size_t i = 0; i < cos.size(); ++i) {
    const double a = head[i];
    const double b = head[i + cos.size()];
    head[i] = a * cos[i] - b * sin[i];
    head[i + cos.size()] = b * cos[i] + a * sin[i];
  }
  return head;
}

struct HeadCache {
  std::vector<Vector> keys;
  std::vector<Vector> values;
};

Vector self_attention(const Transformer& model, const Vector& qkv, std::vector<HeadCache>& caches) {
  const Shape& shape = model.shape;
  const size_t position = caches[0].keys.size();
  const auto head = [&](size_t index) {
    return Vector(qkv.data() + index * shape.head_size, qkv.data() + (index + 1) * shape.head_size);
  };
  for (size_t kv = 0; kv < shape.kv_heads; ++kv) {
    caches[kv].keys.push_back(rotate(model.rotary, position, head(shape.heads + kv)));
    caches[kv].values.push_back(head(shape.heads + shape.kv_heads + kv));
  }
  Vector joined;
  for (size_t index = 0; index < shape.heads; ++index) {
    Vector query = rotate(model.rotary, position, head(index));
    for (double& value : query) value *= model.attention_scale;
    const HeadCache& cache = caches[index / (shape.heads / shape.kv_heads)];
    const Vector attended = attend(query, cache.keys, cache.values);
    joined.insert(joined.end(), attended.begin(), attended.end());
  }
  return joined;
}

}  // namespace

Vector round_to_int8(std::span<const float> x) {
  Vector rounded;
  for (size_t first = 0; first < x.size(); first += 32) {
    const std::span block = x.subspan(first, std::min<size_t>(32, x.size() - first));
    float greatest = 0;
    for (const float value : block) greatest = std::max(greatest, std::abs(value));
    for (const float value : block) {
      const double code = greatest == 0 ? 0 : std::nearbyint(value * (127 / greatest));
      rounded.push_back(code * greatest / 127);
    }
  }
  return rounded;
}

Vector project(const Linear& linear, const Vector& x) {
  Vector y(linear.bias.begin(), linear.bias.end());
  y.resize(linear.weight->rows());
  for (size_t row = 0; row < y.size(); ++row) y[row] += dot(row_of(*linear.weight, row), x);
  return y;
}

Vector normalise(const Norm& norm, const Vector& x) {
  const double root = std::sqrt(dot(x, x) / static_cast<double>(x.size()) + norm.epsilon);
  Vector y(x.size());
  for (size_t i = 0; i < x.size(); ++i) y[i] = x[i] * norm.weight[i] / root;
  return y;
}

double gate(double gate, double value) { return gate / (1 + std::exp(-gate)) * value; }

Vector attend(const Vector& query, std::span<const Vector> keys, std::span<const Vector> values) {
  Vector weights;
  for (const Vector& key : keys) weights.push_back(std::exp(dot(query, key)));
  const double total = std::reduce(weights.begin(), weights.end());
  Vector result(query.size());
  for (size_t i = 0; i < values.size(); ++i) add(result, values[i], weights[i] / total);
  return result;
}

Vector forward(const Transformer& model, std::span<const int32_t> tokens) {
  std::vector caches(model.layers.size(), std::vector<HeadCache>(model.shape.kv_heads));
  Vector logits;
  for (const int32_t token : tokens) {
    Vector x = row_of(*model.embedding, token);
    for (size_t index = 0; index < model.layers.size(); ++index) {
      const Layer& layer = model.layers[index];
      const Vector qkv = project(layer.qkv, normalise(layer.attention_norm, x));
      add(x, project(layer.attention_output, self_attention(model, qkv, caches[index])));
      const Vector both = project(layer.gate_up, normalise(layer.feed_forward_norm, x));
      Vector hidden(both.size() / 2);
      for (size_t i = 0; i < hidden.size(); ++i) hidden[i] = gate(both[i], both[hidden.size() + i]);
      add(x, project(layer.down, hidden));
    }
    const Vector row = project(model.head, normalise(model.final_norm, x));
    logits.insert(logits.end(), row.begin(), row.end());
  }
  return logits;
}

double relative_error(std::span<const float> actual, const Vector& expected) {
  Vector error = expected;
  add(error, {actual.begin(), actual.end()}, -1);
  return std::sqrt(dot(error, error) / dot(expected, expected));
}

}  // namespace tokenmill::cpu::reference
