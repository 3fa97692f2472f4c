#include "formats/onnx/recogniser.h"

#include <algorithm>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.h"
#include "formats/onnx/attention.h"
#include "formats/onnx/graph.h"
#include "formats/onnx/matcher.h"
#include "formats/onnx/projections.h"

// The graph is followed from the logits back to the token ids, because a value has many readers but
// one source. Each function takes the value that a part makes, and returns the one that it reads.
namespace tokenmill {
namespace onnx {
namespace {

// A norm of the residual stream. All but the first also add a block's output to that stream.
struct StreamNorm {
  Norm norm;
  std::string_view stream;  // as it goes on to the next norm
  Value earlier_stream;
  std::optional<Value> block_output;
};

StreamNorm match_skip_norm(Matcher& matcher, const Value& output) {
  constexpr size_t kSum = 3;
  Match& node = matcher.take(output, kSkipRmsNorm);
  Value stream = node.input(0);
  Value block_output = node.input(1);
  if (is_projection(matcher, stream) && !is_projection(matcher, block_output)) {
    std::swap(stream, block_output);
  }
  Norm norm{matcher.floats(node.input(2)), node.attribute<float>("epsilon", 1e-12F)};
  return {std::move(norm), node.output(kSum), stream, block_output};
}

StreamNorm match_first_norm(Matcher& matcher, const Value& output) {
  Match& node = matcher.take(output, kRmsNorm);
  node.expect("axis", -1, {-1, 2});
  node.expect("stash_type", 1, {1});
  Norm norm{matcher.floats(node.input(1)), node.attribute<float>("epsilon", 1e-5F)};
  return {std::move(norm), node.input(0).name, node.input(0), std::nullopt};
}

// The operands of a Mul, with the one that `op` makes first.
std::pair<Value, Value> match_product(Matcher& matcher, const Value& output, const Op& op) {
  Match& product = matcher.take(output, kMul);
  const Value left = product.input(0);
  const Value right = product.input(1);
  // If neither fits, the one to name is that which is no plain projection.
  const bool right_first = matcher.comes_from(right, op) || is_projection(matcher, left);
  return right_first ? std::pair(right, left) : std::pair(left, right);
}

// down(gate * sigmoid(gate) * up)
Value match_feed_forward(Matcher& matcher, const Value& output, Layer& layer) {
  Projection down = match_projection(matcher, output);
  const auto [activated, up] = match_product(matcher, down.input, kMul);
  const auto [sigmoid, gate] = match_product(matcher, activated, kSigmoid);
  matcher.expect_same(matcher.take(sigmoid, kSigmoid).input(0), gate.name);
  Projection gate_up = match_projections(matcher, {gate, up});
  if (gate_up.widths[0] != gate_up.widths[1]) {
    matcher.refuse(
        up, formatted("has {} values, and the gate has {}", gate_up.widths[1], gate_up.widths[0]));
  }
  layer.gate_up = std::move(gate_up.linear);
  layer.down = std::move(down.linear);
  return gate_up.input;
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

// Fills in the layers, their attentions and the final norm, and returns the embedded tokens.
Value match_layers(Matcher& matcher, const Value& output, Transformer& model,
                   std::vector<Attention>& attentions) {
  StreamNorm later = match_skip_norm(matcher, output);
  const auto step_back_to = [&](StreamNorm earlier) {
    matcher.expect_same(later.earlier_stream, earlier.stream);
    later = std::move(earlier);
    return later.norm;
  };
  model.final_norm = later.norm;
  while (later.block_output) {
    Layer& layer = model.layers.emplace_back();
    const Value feed_forward_input = match_feed_forward(matcher, *later.block_output, layer);
    if (layer.gate_up.weight->rows() != model.layers[0].gate_up.weight->rows()) {
      matcher.refuse(
          formatted("{} is not as wide as the last layer's", describe(*feed_forward_input.reader)));
    }
    layer.feed_forward_norm = step_back_to(match_skip_norm(matcher, feed_forward_input));

    const Projection attention_output = match_projection(matcher, *later.block_output);
    layer.attention_output = attention_output.linear;
    attentions.push_back(match_attention(matcher, attention_output.input));
    const Projection& qkv = attentions.back().qkv;
    layer.qkv = qkv.linear;
    layer.attention_norm =
        step_back_to(matcher.comes_from(qkv.input, kRmsNorm) ? match_first_norm(matcher, qkv.input)
                                                             : match_skip_norm(matcher, qkv.input));
  }
  std::ranges::reverse(model.layers);
  std::ranges::reverse(attentions);
  return later.earlier_stream;
}

Transformer match_decoder(const Graph& graph, const DecoderConfig& config) {
  Matcher matcher(graph);
  Transformer model;
  const Value logits = matcher.take_output(config.outputs.at("logits"), ElementType::kFloat32);
  const Projection head = match_projection(matcher, logits);
  std::vector<Attention> attentions;
  const Value embedded =
      match_layers(matcher, match_pruning(matcher, head.input), model, attentions);
  const Embedding embedding = match_embedding(matcher, embedded, head);
  matcher.take_input(embedding.ids, config.inputs.at("input_ids"),
                     {ElementType::kInt64, ElementType::kInt32});
  model.rotaries = {match_shared_inputs(matcher, config, attentions)};
  matcher.finish();

  const Attention& attention = attentions[0];
  model.head = head.linear;
  model.embedding = embedding.table;
  model.attention_scale = attention.scale;
  model.shape = {.vocab_size = model.embedding->rows(),
                 .hidden_size = model.embedding->columns(),
                 .feed_forward_size = model.layers[0].gate_up.weight->rows() / 2,
                 .heads = attention.heads,
                 .kv_heads = attention.kv_heads,
                 .head_size = attention.head_size};
  return model;
}

}  // namespace
}  // namespace onnx

Transformer recognise_decoder(const Config& config) {
  const onnx::Graph graph = onnx::read_graph(onnx::open_decoder(config), config.model_data);
  Transformer model = onnx::match_decoder(graph, config.decoder);
  try {
    validate(model);
  } catch (const Error& error) {
    fail("{} is damaged: {}", graph.file.name(), error.what());
  }
  if (!std::cmp_equal(config.vocab_size, model.shape.vocab_size)) {
    fail("the config's vocab_size is {}, but {} has {} tokens", config.vocab_size,
         graph.file.name(), model.shape.vocab_size);
  }
  return model;
}

}  // namespace tokenmill
