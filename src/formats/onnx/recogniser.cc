#include "formats/onnx/recogniser.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "base/error.h"
#include "formats/onnx/attention.h"
#include "formats/onnx/elementwise.h"
#include "formats/onnx/graph.h"
#include "formats/onnx/matcher.h"
#include "formats/onnx/projections.h"

// The graph is followed from the logits back to the token ids, because a value has many readers but
// one source. Each function takes the value that a part makes, and returns the one that it reads.
namespace tokenmill {
namespace onnx {
namespace {

// How a block's output reaches the residual stream: factor * norm(projection).
struct BlockEnd {
  Projection projection;
  std::optional<Norm> norm;
  float factor = 1;
};

struct FeedForward {
  Projection gate_up;
  Activation activation = Activation::kSilu;
  bool gated = true;
};

struct MatchedLayer {
  Norm attention_norm;
  Attention attention;
  BlockEnd attention_end;
  std::optional<Norm> feed_forward_norm;
  FeedForward feed_forward;
  BlockEnd feed_forward_end;
};

// One block's end, or those of attention and of a feed-forward block that runs beside it.
std::vector<BlockEnd> match_block_ends(Matcher& matcher, const Value& output) {
  const Scaled scaled = match_factor(matcher, output);
  if (is_norm(matcher, scaled.input)) {
    auto [input, norm] = match_norm(matcher, scaled.input);
    return {{match_projection(matcher, input), std::move(norm), scaled.factor}};
  }
  std::vector<BlockEnd> ends;
  for (Projection& projection : match_block_projections(matcher, scaled.input)) {
    ends.push_back({std::move(projection), std::nullopt, scaled.factor});
  }
  return ends;
}

FeedForward match_feed_forward(Matcher& matcher, const Value& output) {
  const auto [gate, activation, up] = match_activation(matcher, output);
  if (!up) return {match_projection(matcher, gate), activation, false};
  Projection gate_up = match_projections(matcher, {gate, *up});
  if (gate_up.widths[0] != gate_up.widths[1]) {
    matcher.refuse(
        *up, formatted("has {} values, and the gate has {}", gate_up.widths[1], gate_up.widths[0]));
  }
  return {std::move(gate_up), activation, true};
}

// `later` is the norm that follows the layer, and becomes the one that starts it.
MatchedLayer match_layer(Matcher& matcher, StreamNorm& later) {
  const auto step_back_to = [&](StreamNorm earlier) {
    matcher.expect_same(later.earlier_stream, earlier.stream);
    later = std::move(earlier);
    return later.norm;
  };
  MatchedLayer layer;
  std::vector<BlockEnd> ends = match_block_ends(matcher, *later.block_output);
  const bool parallel = ends.size() == 2;
  layer.feed_forward_end = ends.back();
  layer.feed_forward = match_feed_forward(matcher, ends.back().projection.input);
  const Value& feed_forward_input = layer.feed_forward.gate_up.input;
  if (!parallel) {
    layer.feed_forward_norm = step_back_to(match_skip_norm(matcher, feed_forward_input));
    ends = match_block_ends(matcher, *later.block_output);
    if (ends.size() != 1) matcher.refuse(*later.block_output, "is a sum of 2 projections");
  }

  layer.attention_end = ends.front();
  layer.attention = match_attention(matcher, ends.front().projection.input);
  const Value& input = layer.attention.qkv.input;
  if (parallel) matcher.expect_same(feed_forward_input, input.name);
  layer.attention_norm = step_back_to(is_norm(matcher, input) ? match_first_norm(matcher, input)
                                                              : match_skip_norm(matcher, input));
  return layer;
}

// A pruned head sees only the last position. Backends project no more than they are asked for, so
// it needs no record.
Value match_pruning(Matcher& matcher, const Value& output) {
  if (!matcher.comes_from(output, kUnsqueeze)) return output;
  Match& unsqueeze = matcher.take(output, kUnsqueeze);
  matcher.expect_integers(unsqueeze.input(1), 1, {{1}});
  Match& gather = matcher.take(unsqueeze.input(0), kGather);
  gather.expect("axis", 0, {1});
  matcher.expect_integers(gather.input(1), 0, {{-1}});
  return gather.input(0);
}

// A Transformer has each of these once, for all its layers.
void expect_same_settings(const MatchedLayer& layer, const MatchedLayer& first) {
  const auto compare = [&](const char* what, const auto& value, const auto& first_value) {
    if (value == first_value) return;
    layer.attention.node->refuse("is in a layer with {} = {}, but the first block has {}", what,
                                 value, first_value);
  };
  const auto activation = [](const MatchedLayer& of) {
    constexpr const char* kNames[] = {"SiLU", "tanh GELU", "GELU"};
    return formatted("{}{}", of.feed_forward.gated ? "gated " : "",
                     kNames[static_cast<size_t>(of.feed_forward.activation)]);
  };
  compare("num_heads", layer.attention.heads, first.attention.heads);
  compare("kv_num_heads", layer.attention.kv_heads, first.attention.kv_heads);
  compare("head size", layer.attention.head_size, first.attention.head_size);
  compare("scale", layer.attention.scale, first.attention.scale);
  compare("softcap", layer.attention.cap, first.attention.cap);
  compare("activation", activation(layer), activation(first));
  compare("residual factor", layer.attention_end.factor, first.attention_end.factor);
  compare("residual factor", layer.feed_forward_end.factor, first.attention_end.factor);
}

void add_layers(Matcher& matcher, const std::vector<MatchedLayer>& layers, Transformer& model) {
  const MatchedLayer& first = layers.front();
  model.shape = {
      .vocab_size = model.head.weight->rows(),
      .hidden_size = model.embedding ? model.embedding->columns() : model.final_norm.weight.size(),
      .feed_forward_size = first.feed_forward.gate_up.widths[0],
      .heads = first.attention.heads,
      .kv_heads = first.attention.kv_heads,
      .head_size = first.attention.head_size,
      .gated = first.feed_forward.gated};
  model.attention_scale = first.attention.scale;
  model.attention_cap = first.attention.cap;
  model.activation = first.feed_forward.activation;
  model.block_scale = first.attention_end.factor;

  SharedInputs shared(matcher, first.attention);
  for (const MatchedLayer& layer : layers) {
    const size_t index = model.layers.size();
    const auto linear = [&](const Projection& projection, LinearRole role) {
      return place(projection, index, role, model);
    };
    expect_same_settings(layer, first);
    match_cache(matcher, layer.attention, index);
    model.layers.push_back(
        {.attention_norm = layer.attention_norm,
         .qkv = linear(layer.attention.qkv, LinearRole::kQkv),
         .query_norm = layer.attention.query_norm,
         .key_norm = layer.attention.key_norm,
         .rotary = shared.match(layer.attention),
         .window = layer.attention.window,
         .attention_output = linear(layer.attention_end.projection, LinearRole::kAttentionOutput),
         .attention_output_norm = layer.attention_end.norm,
         .feed_forward_norm = layer.feed_forward_norm,
         .gate_up = linear(layer.feed_forward.gate_up, LinearRole::kGateUp),
         .down = linear(layer.feed_forward_end.projection, LinearRole::kDown),
         .feed_forward_output_norm = layer.feed_forward_end.norm});
  }
  model.rotaries = shared.rotaries();
}

void match_ids(Matcher& matcher, const Value& stream, const Weight& head, Transformer& model) {
  const Scaled embedded = match_factor(matcher, stream);
  const Embedding embedding = match_embedding(matcher, embedded.input, head);
  matcher.take_input(embedding.ids, matcher.config().inputs.at("input_ids"),
                     {ElementType::kInt64, ElementType::kInt32});
  model.embedding = embedding.table;
  model.embedding_scale = embedded.factor;
}

void match_embeddings(Matcher& matcher, const Value& stream, const Weight&, Transformer&) {
  matcher.take_input(stream, matcher.config().inputs.at("inputs_embeds"), matcher.float_types());
}

// `MatchStart` is one of those two.
template <auto MatchStart>
Transformer match_decoder(Matcher& matcher) {
  const DecoderConfig& config = matcher.config();
  Transformer model;
  const Value output = matcher.take_output(config.outputs.at("logits"), matcher.float_types());
  const Scaled logits = match_factor_and_cap(matcher, matcher.before_float_casts(output));
  const Projection head = match_projection(matcher, logits.input);
  model.logit_cap = logits.cap;
  model.logit_scale = logits.factor;
  model.head = place(head, 0, LinearRole::kHead, model);

  StreamNorm norm = match_skip_norm(matcher, match_pruning(matcher, head.input));
  model.final_norm = norm.norm;
  std::vector<MatchedLayer> layers;
  while (norm.block_output) layers.push_back(match_layer(matcher, norm));
  std::ranges::reverse(layers);

  MatchStart(matcher, norm.earlier_stream, head.weight, model);

  add_layers(matcher, layers, model);
  matcher.finish();
  return model;
}

}  // namespace
}  // namespace onnx

Transformer recognise_decoder(const Config& config) {
  return recognise_decoder(config, config.embedding ? onnx::match_decoder<onnx::match_embeddings>
                                                    : onnx::match_decoder<onnx::match_ids>);
}

Transformer recognise_decoder(const Config& config, Transformer (*match)(onnx::Matcher&)) {
  const onnx::Graph graph = onnx::read_graph(onnx::open_decoder(config), config.model_data);
  onnx::Matcher matcher(graph, config.decoder);
  Transformer model;
  matcher.refusing_errors([&] {
    model = match(matcher);
    validate(model);
  });
  if (!std::cmp_equal(config.vocab_size, model.shape.vocab_size)) {
    fail("the config's vocab_size is {}, but {} has {} tokens", config.vocab_size,
         graph.file.name(), model.shape.vocab_size);
  }
  return model;
}

}  // namespace tokenmill
