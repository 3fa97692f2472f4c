#include "backends/common/reference.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace tokenmill::reference {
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

Vector times(Vector x, double factor) {
  for (double& value : x) value *= factor;
  return x;
}

double capped(double x, double cap) { return cap == 0 ? x : cap * std::tanh(x / cap); }

Vector normalise_any(const std::optional<Norm>& norm, const Vector& x) {
  return norm ? normalise(*norm, x) : x;
}

Vector rotate(const RotaryTables& rotary, size_t position, Vector head) {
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

std::vector<Vector> convolve(const Linear& linear, const std::vector<Vector>& frames, size_t step) {
  const Vector silence(frames[0].size());
  std::vector<Vector> outputs;
  for (size_t at = 0; at < frames.size(); at += step) {
    Vector window = at > 0 ? frames[at - 1] : silence;
    for (const Vector& frame : {frames[at], at + 1 < frames.size() ? frames[at + 1] : silence}) {
      window.insert(window.end(), frame.begin(), frame.end());
    }
    for (double& y : outputs.emplace_back(project(linear, window)))
      y = activate(Activation::kGelu, y);
  }
  return outputs;
}

struct HeadCache {
  std::vector<Vector> keys;
  std::vector<Vector> values;
};

// A model, and what it has seen of one sequence.
class Pass {
 public:
  Pass(const Transformer& model, bool long_rotary, const Memory& memory)
      : model_(model),
        memory_(memory),
        long_rotary_(long_rotary),
        caches_(model.layers.size(), std::vector<HeadCache>(model.shape.kv_heads)) {}

  Vector logits_after(int32_t token) {
    Vector x = times(row_of(*model_.embedding, token), model_.embedding_scale);
    if (model_.positions) add(x, row_of(*model_.positions, caches_[0][0].keys.size()));
    for (size_t index = 0; index < model_.layers.size(); ++index) {
      const Layer& layer = model_.layers[index];
      Vector normed = normalise(layer.attention_norm, x);
      add(x, normalise_any(layer.attention_output_norm, attention(index, normed)),
          model_.block_scale);
      if (layer.cross_attention) {
        add(x, cross_attention(*layer.cross_attention, memory_.at(index), x), model_.block_scale);
      }
      if (layer.feed_forward_norm) normed = normalise(*layer.feed_forward_norm, x);
      add(x, normalise_any(layer.feed_forward_output_norm, feed_forward(index, normed)),
          model_.block_scale);
    }
    Vector logits = updated(model_.head, 0, LinearRole::kHead, normalise(model_.final_norm, x));
    for (double& logit : logits) logit = capped(logit * model_.logit_scale, model_.logit_cap);
    return logits;
  }

 private:
  Vector updated(const Linear& linear, size_t layer, LinearRole role, const Vector& x) const {
    Vector y = project(linear, x);
    for (const auto& [site, a, b] : model_.low_ranks) {
      if (site.layer != layer || site.role != role) continue;
      const Vector update = project({b, {}}, project({a, {}}, x));
      for (size_t i = 0; i < update.size(); ++i) y[site.first_output + i] += update[i];
    }
    return y;
  }

  Vector attention(size_t index, const Vector& x) {
    const Shape& shape = model_.shape;
    const Layer& layer = model_.layers[index];
    std::vector<HeadCache>& caches = caches_[index];
    const size_t position = caches[0].keys.size();
    Vector qkv = updated(layer.qkv, index, LinearRole::kQkv, x);
    const double limit = model_.qkv_limit > 0 ? model_.qkv_limit : INFINITY;
    for (double& value : qkv) value = std::clamp(value, -limit, limit);
    const auto head = [&](size_t i) {
      return Vector(qkv.data() + i * shape.head_size, qkv.data() + (i + 1) * shape.head_size);
    };
    const auto turned = [&](const Vector& values) {
      if (!layer.rotary) return values;
      const auto& [tables, long_tables, axes] = model_.rotaries[*layer.rotary];
      return rotate(long_rotary_ ? long_tables.value_or(tables) : tables, position, values);
    };
    for (size_t kv = 0; kv < shape.kv_heads; ++kv) {
      caches[kv].keys.push_back(turned(normalise_any(layer.key_norm, head(shape.heads + kv))));
      caches[kv].values.push_back(head(shape.heads + shape.kv_heads + kv));
    }
    const size_t seen = layer.window == 0 ? position + 1 : std::min(position + 1, layer.window);
    Vector joined;
    for (size_t i = 0; i < shape.heads; ++i) {
      const Vector query =
          times(turned(normalise_any(layer.query_norm, head(i))), model_.attention_scale);
      const HeadCache& cache = caches[i / (shape.heads / shape.kv_heads)];
      const Vector attended = attend(query, std::span(cache.keys).last(seen),
                                     std::span(cache.values).last(seen), model_.attention_cap);
      joined.insert(joined.end(), attended.begin(), attended.end());
    }
    return updated(layer.attention_output, index, LinearRole::kAttentionOutput, joined);
  }

  Vector cross_attention(const CrossAttention& cross, const std::vector<Vector>& memory,
                         const Vector& x) const {
    const Shape& shape = model_.shape;
    const auto head = [&](const Vector& heads, size_t i) {
      return Vector(heads.data() + i * shape.head_size, heads.data() + (i + 1) * shape.head_size);
    };
    const Vector queries = project(cross.query, normalise(cross.norm, x));
    Vector joined;
    for (size_t i = 0; i < shape.heads; ++i) {
      const size_t kv = i / (shape.heads / shape.kv_heads);
      HeadCache seen;
      for (const Vector& position : memory) {
        seen.keys.push_back(head(position, kv));
        seen.values.push_back(head(position, shape.kv_heads + kv));
      }
      const Vector attended =
          attend(times(head(queries, i), model_.attention_scale), seen.keys, seen.values);
      joined.insert(joined.end(), attended.begin(), attended.end());
    }
    return project(cross.output, joined);
  }

  Vector feed_forward(size_t index, const Vector& x) const {
    const Layer& layer = model_.layers[index];
    const Vector both = updated(layer.gate_up, index, LinearRole::kGateUp, x);
    Vector hidden(model_.shape.feed_forward_size);
    for (size_t i = 0; i < hidden.size(); ++i) {
      hidden[i] =
          activate(model_.activation, both[i]) * (model_.shape.gated ? both[hidden.size() + i] : 1);
    }
    return updated(layer.down, index, LinearRole::kDown, hidden);
  }

  const Transformer& model_;
  const Memory& memory_;
  bool long_rotary_;
  std::vector<std::vector<HeadCache>> caches_;
};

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
  const auto size = static_cast<double>(x.size());
  Vector y = x;
  if (norm.centred) add(y, Vector(x.size(), std::reduce(x.begin(), x.end()) / size), -1);
  const double root = std::sqrt(dot(y, y) / size + norm.epsilon);
  for (size_t i = 0; i < x.size(); ++i) {
    y[i] = y[i] * norm.weight[i] / root + (norm.bias.empty() ? 0 : norm.bias[i]);
  }
  return y;
}

double activate(Activation activation, double x) {
  if (activation == Activation::kSilu) return x / (1 + std::exp(-x));
  if (activation == Activation::kGelu) return x * std::erfc(-x / std::numbers::sqrt2) / 2;
  return x * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x))) / 2;
}

Vector attend(const Vector& query, std::span<const Vector> keys, std::span<const Vector> values,
              double cap) {
  Vector weights;
  for (const Vector& key : keys) weights.push_back(std::exp(capped(dot(query, key), cap)));
  const double total = std::reduce(weights.begin(), weights.end());
  Vector result(query.size());
  for (size_t i = 0; i < values.size(); ++i) add(result, values[i], weights[i] / total);
  return result;
}

Vector forward(const Transformer& model, std::span<const int32_t> tokens, bool long_rotary,
               const Memory& memory) {
  Pass pass(model, long_rotary, memory);
  Vector logits;
  for (const int32_t token : tokens) {
    const Vector row = pass.logits_after(token);
    logits.insert(logits.end(), row.begin(), row.end());
  }
  return logits;
}

Vector encode(const Encoder& encoder, std::span<const float> rows) {
  const Shape& shape = encoder.shape;
  std::vector<Vector> tokens;
  for (auto row = rows.begin(); row != rows.end(); row += std::ssize(tokens.back())) {
    tokens.emplace_back(row, row + static_cast<ptrdiff_t>(shape.hidden_size));
  }
  for (const Layer& layer : encoder.layers) {
    std::vector<std::vector<Vector>> heads(shape.heads + 2 * shape.kv_heads);
    for (const Vector& x : tokens) {
      const Vector qkv = project(layer.qkv, normalise(layer.attention_norm, x));
      for (size_t i = 0; i < heads.size(); ++i) {
        heads[i].emplace_back(qkv.data() + i * shape.head_size,
                              qkv.data() + (i + 1) * shape.head_size);
      }
    }
    for (size_t token = 0; token < tokens.size(); ++token) {
      Vector joined;
      for (size_t i = 0; i < shape.heads; ++i) {
        const size_t keys = shape.heads + i / (shape.heads / shape.kv_heads);
        const Vector attended = attend(times(heads[i][token], encoder.attention_scale), heads[keys],
                                       heads[keys + shape.kv_heads]);
        joined.insert(joined.end(), attended.begin(), attended.end());
      }
      Vector& x = tokens[token];
      add(x, project(layer.attention_output, joined));
      Vector hidden = project(layer.gate_up, normalise_any(layer.feed_forward_norm, x));
      for (double& value : hidden) value = activate(encoder.activation, value);
      add(x, project(layer.down, hidden));
    }
  }
  Vector result;
  for (const Vector& x : tokens) {
    const Vector normed = normalise(encoder.final_norm, x);
    result.insert(result.end(), normed.begin(), normed.end());
  }
  return result;
}

Memory hear(const SpeechEncoder& encoder, std::span<const float> features) {
  std::vector<Vector> frames(encoder.frames());
  for (size_t i = 0; i < features.size(); ++i) frames[i % frames.size()].push_back(features[i]);
  frames = convolve(encoder.second_convolution, convolve(encoder.first_convolution, frames, 1), 2);
  std::vector<float> rows;
  for (size_t position = 0; Vector& frame : frames) {
    add(frame, row_of(*encoder.positions, position++));
    rows.insert(rows.end(), frame.begin(), frame.end());
  }
  const Vector encoded = encode(encoder.body, rows);
  const size_t width = encoder.body.shape.hidden_size;
  Memory memory;
  for (const Linear& linear : encoder.keys_and_values) {
    std::vector<Vector>& layer = memory.emplace_back();
    for (size_t first = 0; first < encoded.size(); first += width) {
      layer.push_back(project(linear, {encoded.data() + first, encoded.data() + first + width}));
    }
  }
  return memory;
}

double relative_error(std::span<const float> actual, const Vector& expected) {
  Vector error = expected;
  add(error, {actual.begin(), actual.end()}, -1);
  return std::sqrt(dot(error, error) / dot(expected, expected));
}

}  // namespace tokenmill::reference
