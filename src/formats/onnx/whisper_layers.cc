#include "formats/onnx/whisper_layers.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "formats/onnx/elementwise.h"
#include "formats/onnx/weights.h"

namespace tokenmill::onnx {
namespace {

// Walks back along the residual stream, a block at a time.
class LayerWalk {
 public:
  LayerWalk(Matcher& matcher, const Value& output, WhisperPart part)
      : matcher_(matcher), part_(part), later_(match_skip_norm(matcher, output)) {}

  WhisperLayers walk() {
    found_.final_norm = later_.norm;
    found_.shape.hidden_size = later_.norm.weight.size();
    found_.shape.gated = false;
    while (later_.block_output) {
      Layer layer;
      WhisperLayers::Nodes nodes;
      layer.rotary.reset();
      match_feed_forward(layer);
      if (part_ == WhisperPart::kEncoder) {
        match_fused_attention(layer);
      } else {
        nodes.cross = &match_cross_attention(layer.cross_attention.emplace());
        nodes.own = &match_causal_attention(layer);
      }
      found_.layers.push_back(std::move(layer));
      found_.nodes.push_back(nodes);
    }
    std::ranges::reverse(found_.layers);
    std::ranges::reverse(found_.nodes);
    found_.input = later_.earlier_stream;
    return std::move(found_);
  }

 private:
  // These two end and start a block. The first returns the input of its last projection.
  Value match_block_end(Linear& linear) {
    if (!later_.block_output) matcher_.refuse(later_.earlier_stream, "starts half a layer");
    return match_linear(*later_.block_output, linear);
  }

  Norm match_block_start(const Value& normed) {
    StreamNorm earlier = is_norm(matcher_, normed) ? match_first_norm(matcher_, normed)
                                                   : match_skip_norm(matcher_, normed);
    matcher_.expect_same(later_.earlier_stream, earlier.stream);
    later_ = std::move(earlier);
    return later_.norm;
  }

  Value match_linear(const Value& output, Linear& linear) {
    const Projection projection = match_projection(matcher_, output);
    linear = plain_linear(matcher_, projection);
    return projection.input;
  }

  void match_feed_forward(Layer& layer) {
    const Value hidden = match_block_end(layer.down);
    const auto [gate, activation, up] = match_activation(matcher_, hidden);
    if (up || (!found_.layers.empty() && activation != found_.activation)) {
      matcher_.refuse(hidden, "is gated, or has another activation than the last layer's");
    }
    found_.activation = activation;
    found_.shape.feed_forward_size = layer.down.weight->columns();
    layer.feed_forward_norm = match_block_start(match_linear(gate, layer.gate_up));
  }

  // The encoder's operator projects its own input.
  void match_fused_attention(Layer& layer) {
    Match& node = match_attention_end(layer.attention_output, kFusedAttention, false);
    const auto width = static_cast<int64_t>(found_.shape.hidden_size);
    const Integers sizes(3, width);
    if (node.attribute<Integers>("qkv_hidden_sizes", sizes) != sizes) {
      node.refuse("has qkv_hidden_sizes other than {}", describe(sizes));
    }
    for (const char* off : {"do_rotary", "rotary_embedding_dim", "past_present_share_buffer"}) {
      node.expect(off, 0, {0});
    }
    const Tensor& weight =
        matcher_.tensor(node.input(1), matcher_.float_types(), {Integers{width, 3 * width}});
    layer.qkv = {transposed_matrix(weight.data, float_type_of(weight.type), 3 * width, width),
                 matcher_.floats(node.input(2))};
    layer.attention_norm = match_block_start(node.input(0));
  }

  Match& match_causal_attention(Layer& layer) {
    Match& node = match_attention_end(layer.attention_output, kMultiHeadAttention, true);
    const Projection qkv =
        match_projections(matcher_, {node.input(0), node.input(1), node.input(2)});
    if (qkv.widths != std::vector(3, found_.shape.hidden_size)) {
      node.refuse("has inputs that are not all {} wide", found_.shape.hidden_size);
    }
    layer.qkv = plain_linear(matcher_, qkv);
    layer.attention_norm = match_block_start(qkv.input);
    return node;
  }

  Match& match_cross_attention(CrossAttention& cross) {
    Match& node = match_attention_end(cross.output, kMultiHeadAttention, false);
    cross.norm = match_block_start(match_linear(node.input(0), cross.query));
    return node;
  }

  // Takes the output projection and the operator, which must be like all the others.
  Match& match_attention_end(Linear& output, const Op& op, bool causal) {
    Match& node = matcher_.take(match_block_end(output), op);
    node.expect("unidirectional", 0, {causal});
    // With no mask, it can only replace the scores of later positions.
    constexpr float kMasked = -10000;
    const auto masked = node.attribute<float>("mask_filter_value", kMasked);
    if (!(masked <= kMasked)) node.refuse("has mask_filter_value = {}", masked);

    Shape& shape = found_.shape;
    const size_t heads = node.size("num_heads");
    if (shape.hidden_size % heads != 0) {
      node.refuse("has num_heads = {}, for {} values", heads, shape.hidden_size);
    }
    shape.head_size = shape.hidden_size / heads;
    auto scale = node.attribute<float>("scale", 0.0F);
    if (scale == 0) scale = 1 / std::sqrt(static_cast<float>(shape.head_size));
    if (!std::isfinite(scale)) node.refuse("has scale = {}", scale);
    if (shape.heads != 0 && (heads != shape.heads || scale != found_.attention_scale)) {
      node.refuse("has num_heads = {} and scale = {}, but the last layer has {} and {}", heads,
                  scale, shape.heads, found_.attention_scale);
    }
    shape.heads = shape.kv_heads = heads;
    found_.attention_scale = scale;
    return node;
  }

  Matcher& matcher_;
  WhisperPart part_;
  StreamNorm later_;  // the norm that follows the block to be matched
  WhisperLayers found_;
};

}  // namespace

WhisperLayers match_whisper_layers(Matcher& matcher, const Value& output, WhisperPart part) {
  return LayerWalk(matcher, output, part).walk();
}

Linear plain_linear(const Matcher& matcher, const Projection& projection) {
  if (!projection.updates.empty()) {
    matcher.refuse(projection.input, "goes through a low-rank update, which Whisper may not have");
  }
  return {projection.weight.matrix, projection.bias};
}

}  // namespace tokenmill::onnx
