#include "formats/probe.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <span>
#include <utility>

#include "base/arithmetic.h"
#include "formats/quads.h"

namespace tokenmill {
namespace {

// Vocabularies have their special tokens and bytes first, and then common pieces of words.
size_t arbitrary_token(size_t index) { return 1000 + 467 * index; }

// About e^x, for x up to 0. The C library's own differs in its last bit between processors.
float decay(float x) {
  float power = 1 + std::max(x, -30.0F) / 256;
  for (int i = 0; i < 8; ++i) power *= power;
  return power;
}

float sigmoid(float x) {
  const float small = decay(-std::abs(x));
  return (x < 0 ? small : 1) / (1 + small);
}

void normalise(std::span<Channel> values, const Norm& norm) {
  const auto size = static_cast<float>(values.size());
  for (size_t token = 0; token < kProbeTokens; ++token) {
    float mean = 0;
    if (norm.centred) {
      for (const Channel& channel : values) mean += channel[token] / size;
    }
    float squares = 0;
    for (Channel& channel : values) {
      channel[token] -= mean;
      squares += channel[token] * channel[token];
    }
    const float gain = 1 / std::sqrt(squares / size + norm.epsilon);
    for (size_t i = 0; i < values.size(); ++i) {
      values[i][token] *= gain * norm.weight[i];
      if (!norm.bias.empty()) values[i][token] += norm.bias[i];
    }
  }
}

Samples normalised(Samples values, const Norm& norm) {
  normalise(values, norm);
  return values;
}

Samples project(const Linear& linear, const Samples& inputs, Team& team) {
  const Matrix& matrix = *linear.weight;
  const size_t columns = matrix.columns();
  Samples outputs(matrix.rows());
  std::vector<std::vector<float>> buffers(team.size(), std::vector<float>(2 * columns));
  // Two rows give eight sums, which hide the latency of adding.
  team.for_each(ceil_div(matrix.rows(), size_t{2}), [&](size_t pair, size_t worker) {
    const size_t rows = std::min<size_t>(2, matrix.rows() - 2 * pair);
    float* weights = buffers[worker].data();
    matrix.read_floats(2 * pair, rows, weights);
    Quads<kProbeTokens> first{};
    Quads<kProbeTokens> second{};
    for (size_t column = 0; column < columns; ++column) {
      add_multiple(first, inputs[column], weights[column]);
      add_multiple(second, inputs[column], weights[columns + column]);
    }
    outputs[2 * pair] = std::bit_cast<Channel>(first);
    if (rows == 2) outputs[2 * pair + 1] = std::bit_cast<Channel>(second);
  });
  for (size_t row = 0; row < linear.bias.size(); ++row) {
    for (float& value : outputs[row]) value += linear.bias[row];
  }
  return outputs;
}

using Head = std::span<Channel>;

void attend_head(Head queries, Head keys, Head values, float scale, Head outputs) {
  for (size_t token = 0; token < kProbeTokens; ++token) {
    const size_t start = token / kProbeLength * kProbeLength;
    std::vector<float> scores(token + 1 - start);
    for (size_t i = 0; i < queries.size(); ++i) {
      for (size_t seen = 0; seen < scores.size(); ++seen) {
        scores[seen] += scale * queries[i][token] * keys[i][start + seen];
      }
    }
    const float greatest = std::ranges::max(scores);
    float total = 0;
    for (float& score : scores) {
      score = decay(score - greatest);
      total += score;
    }
    for (size_t i = 0; i < values.size(); ++i) {
      float sum = 0;
      for (size_t seen = 0; seen < scores.size(); ++seen) {
        sum += scores[seen] * values[i][start + seen];
      }
      outputs[i][token] = sum / total;
    }
  }
}

}  // namespace

Probe::Probe(const Transformer& model, size_t bos)
    : model_(model), residual_(model.shape.hidden_size) {
  std::vector<float> row(residual_.size());
  for (size_t token = 0; token < kProbeTokens; ++token) {
    const size_t id = (token == 0 ? bos : arbitrary_token(token)) % model.shape.vocab_size;
    model.embedding->read_floats(id, 1, row.data());
    model.embedding->release(id, 1);
    for (size_t i = 0; i < row.size(); ++i) residual_[i][token] = row[i] * model.embedding_scale;
    if (!model.positions) continue;
    model.positions->read_floats(token % kProbeLength % model.positions->rows(), 1, row.data());
    for (size_t i = 0; i < row.size(); ++i) residual_[i][token] += row[i];
  }
}

LayerSamples Probe::run(const Layer& layer, Team& team) {
  LayerSamples inputs;
  inputs.qkv = normalised(residual_, layer.attention_norm);
  inputs.attention_output = attend(layer, project(layer.qkv, inputs.qkv, team));
  join(project(layer.attention_output, inputs.attention_output, team), layer.attention_output_norm);
  inputs.gate_up =
      layer.feed_forward_norm ? normalised(residual_, *layer.feed_forward_norm) : inputs.qkv;
  inputs.down = activate(project(layer.gate_up, inputs.gate_up, team));
  join(project(layer.down, inputs.down, team), layer.feed_forward_output_norm);
  return inputs;
}

Samples Probe::head_input() const { return normalised(residual_, model_.final_norm); }

Samples Probe::attend(const Layer& layer, Samples qkv) const {
  const Shape& shape = model_.shape;
  const auto head_of = [&](Samples& samples, size_t head) {
    return Head(samples).subspan(head * shape.head_size, shape.head_size);
  };
  for (size_t head = 0; head < shape.heads + shape.kv_heads; ++head) {
    const auto& norm = head < shape.heads ? layer.query_norm : layer.key_norm;
    if (norm) normalise(head_of(qkv, head), *norm);
  }
  Samples outputs(shape.heads * shape.head_size);
  for (size_t head = 0; head < shape.heads; ++head) {
    const size_t key = shape.heads + head / (shape.heads / shape.kv_heads);
    attend_head(head_of(qkv, head), head_of(qkv, key), head_of(qkv, key + shape.kv_heads),
                model_.attention_scale, head_of(outputs, head));
  }
  return outputs;
}

Samples Probe::activate(Samples gate_up) const {
  const size_t size = model_.shape.feed_forward_size;
  const float steepness = model_.activation == Activation::kSilu ? 1 : 1.702F;  // nearly GELU
  for (size_t i = 0; i < size; ++i) {
    for (size_t token = 0; token < kProbeTokens; ++token) {
      float& value = gate_up[i][token];
      value *= sigmoid(steepness * value) * (model_.shape.gated ? gate_up[size + i][token] : 1);
    }
  }
  gate_up.resize(size);
  return gate_up;
}

void Probe::join(Samples output, const std::optional<Norm>& norm) {
  if (norm) normalise(output, *norm);
  for (size_t i = 0; i < output.size(); ++i) {
    for (size_t token = 0; token < kProbeTokens; ++token) {
      residual_[i][token] += model_.block_scale * output[i][token];
    }
  }
}

}  // namespace tokenmill
