// Checks that the parts of a model fit each other, so that no backend has to.

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>

#include "base/error.h"
#include "model/encoder.h"
#include "model/speech_encoder.h"
#include "model/transformer.h"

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

std::string name_of(size_t layer, LinearRole role) {
  constexpr const char* kNames[] = {"QKV", "attention output", "gate and up", "down"};
  if (role == LinearRole::kHead) return "the vocabulary projection";
  return formatted("layer {}'s {} projection", layer, kNames[static_cast<size_t>(role)]);
}

void check(const Linear& linear, LinearSize size, const std::string& name) {
  check(*linear.weight, size.outputs, size.inputs, name);
  if (!linear.bias.empty() && linear.bias.size() != size.outputs) {
    fail("{} has {} biases, and should have {}", name, linear.bias.size(), size.outputs);
  }
}

void check(const Linear& linear, const Shape& shape, size_t layer, LinearRole role) {
  check(linear, size_of(role, shape), name_of(layer, role));
}

void check(const Norm& norm, size_t size, const std::string& name) {
  if (norm.weight.size() != size) {
    fail("{} has {} weights, and should have {}", name, norm.weight.size(), size);
  }
  if (!norm.bias.empty() && norm.bias.size() != size) {
    fail("{} has {} biases, and should have {}", name, norm.bias.size(), size);
  }
  if (!std::isfinite(norm.epsilon) || norm.epsilon < 0) {
    fail("{} has an epsilon of {}", name, norm.epsilon);
  }
}

void check_factors(const Transformer& model) {
  const std::pair<const char*, float> factors[] = {{"embedding scale", model.embedding_scale},
                                                   {"QKV limit", model.qkv_limit},
                                                   {"attention scale", model.attention_scale},
                                                   {"attention cap", model.attention_cap},
                                                   {"block scale", model.block_scale},
                                                   {"logit scale", model.logit_scale},
                                                   {"logit cap", model.logit_cap}};
  for (const auto& [name, factor] : factors) {
    if (!std::isfinite(factor)) fail("the {} is {}", name, factor);
  }
  if (model.qkv_limit < 0) fail("the QKV limit is {}", model.qkv_limit);
}

void check_rotaries(const Transformer& model) {
  std::optional<size_t> short_context;
  for (const auto& [tables, long_tables, axes] : model.rotaries) {
    const size_t positions = tables.cos->rows();
    const size_t pairs = tables.cos->columns();
    check(*tables.sin, positions, pairs, "the rotary sine table");
    if (2 * pairs > model.shape.head_size) {
      fail("the rotary tables turn {} values of a head of {}", 2 * pairs, model.shape.head_size);
    }
    if (!axes.empty() && (axes.size() != pairs || std::ranges::max(axes) > 2)) {
      fail("each of the {} rotary pairs should turn by one of a grid's three axes", pairs);
    }
    if (!long_tables) continue;
    check(*long_tables->cos, long_tables->sin->rows(), pairs, "the long rotary cosine table");
    check(*long_tables->sin, long_tables->cos->rows(), pairs, "the long rotary sine table");
    if (short_context.value_or(positions) != positions) {
      fail("the short rotary tables end at both {} and {}", *short_context, positions);
    }
    short_context = positions;
  }
}

void check_layer(const Layer& layer, size_t index, const Shape& shape, size_t rotaries) {
  const auto name = [&](const char* part) { return formatted("layer {}'s {}", index, part); };
  const auto check_any = [&](const std::optional<Norm>& norm, size_t size, const char* part) {
    if (norm) check(*norm, size, name(part));
  };
  check(layer.attention_norm, shape.hidden_size, name("attention norm"));
  check(layer.qkv, shape, index, LinearRole::kQkv);
  check_any(layer.query_norm, shape.head_size, "query norm");
  check_any(layer.key_norm, shape.head_size, "key norm");
  if (layer.rotary && *layer.rotary >= rotaries) {
    fail("{} is missing", name("rotary embedding"));
  }
  check(layer.attention_output, shape, index, LinearRole::kAttentionOutput);
  check_any(layer.attention_output_norm, shape.hidden_size, "attention output norm");
  check_any(layer.feed_forward_norm, shape.hidden_size, "feed-forward norm");
  check(layer.gate_up, shape, index, LinearRole::kGateUp);
  check(layer.down, shape, index, LinearRole::kDown);
  check_any(layer.feed_forward_output_norm, shape.hidden_size, "feed-forward output norm");
  if (const auto& cross = layer.cross_attention) {
    const size_t queries = shape.heads * shape.head_size;
    check(cross->norm, shape.hidden_size, name("cross-attention norm"));
    check(cross->query, {queries, shape.hidden_size}, name("cross-attention query"));
    check(cross->output, {shape.hidden_size, queries}, name("cross-attention output"));
  }
}

}  // namespace

void validate(const Transformer& model) {
  const Shape& shape = model.shape;
  check_shape(shape);
  check_factors(model);
  check_rotaries(model);
  if (model.embedding)
    check(*model.embedding, shape.vocab_size, shape.hidden_size, "the embedding");
  if (const MatrixPtr& table = model.positions) {
    check(*table, table->rows(), shape.hidden_size, "the table of positions");
  }
  if (model.layers.empty()) fail("the model has no layers");
  for (size_t index = 0; index < model.layers.size(); ++index) {
    check_layer(model.layers[index], index, shape, model.rotaries.size());
  }
  check(model.final_norm, shape.hidden_size, "the final norm");
  check(model.head, shape, 0, LinearRole::kHead);
  for (const LowRank& update : model.low_ranks) validate(update, shape, model.layers.size());
  for (const AdapterSlot& slot : model.adapter_slots) {
    if (slot.fallback) validate(*slot.fallback, shape, model.layers.size());
  }
}

void validate(const Encoder& encoder) {
  Shape shape = encoder.shape;
  shape.vocab_size = 1;
  check_shape(shape);
  for (size_t index = 0; index < encoder.layers.size(); ++index) {
    const Layer& layer = encoder.layers[index];
    if (layer.rotary || layer.query_norm || layer.key_norm || layer.window != 0 ||
        !layer.feed_forward_norm || layer.cross_attention) {
      fail("the encoder's layer {} has a part that only a decoder's may have", index);
    }
    check_layer(layer, index, shape, 0);
  }
  check(encoder.final_norm, shape.hidden_size, "the encoder's final norm");
}

void validate(const LowRank& update, const Shape& shape, size_t layers) {
  const Site& site = update.site;
  const std::string name = "the update of " + name_of(site.layer, site.role);
  const auto [outputs, inputs] = size_of(site.role, shape);
  if (site.layer >= layers) fail("{} is for a model with more than {} layers", name, layers);
  if (site.outputs == 0) fail("{} has no outputs", name);
  if (site.first_output > outputs || site.outputs > outputs - site.first_output) {
    fail("{} reaches past its {} outputs", name, outputs);
  }
  const size_t rank = update.a->rows();
  if (rank > kMaxRank) fail("{} has rank {}, and the limit is {}", name, rank, kMaxRank);
  check(*update.a, rank, inputs, "matrix A in " + name);
  check(*update.b, site.outputs, rank, "matrix B in " + name);
}

void validate(const SpeechModel& model) {
  const auto& [encoder, decoder] = model;
  validate(decoder);
  validate(encoder.body);
  const size_t width = encoder.body.shape.hidden_size;
  check(encoder.first_convolution, {width, kConvolvedFrames * encoder.mel_bins()},
        "the encoder's first convolution");
  check(encoder.second_convolution, {width, kConvolvedFrames * width},
        "the encoder's second convolution");
  if (encoder.positions->columns() != width) {
    fail("the encoder's positions have {} values, and should have {}", encoder.positions->columns(),
         width);
  }
  if (encoder.keys_and_values.size() != decoder.layers.size()) {
    fail("the encoder gives keys to {} layers, and the decoder has {}",
         encoder.keys_and_values.size(), decoder.layers.size());
  }
  for (const Linear& linear : encoder.keys_and_values) {
    check(linear, {2 * decoder.shape.kv_heads * decoder.shape.head_size, width},
          "the encoder's projection to keys and values");
  }
}

}  // namespace tokenmill
