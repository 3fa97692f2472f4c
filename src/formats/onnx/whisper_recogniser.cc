#include "formats/onnx/whisper_recogniser.h"

#include <algorithm>
#include <string>
#include <utility>

#include "base/error.h"
#include "formats/onnx/attention.h"
#include "formats/onnx/elementwise.h"
#include "formats/onnx/recogniser.h"
#include "formats/onnx/weights.h"
#include "formats/onnx/whisper_layers.h"
#include "model/graph_roles.h"

namespace tokenmill {
namespace onnx {
namespace {

std::string name_of_role(const Matcher& matcher, const std::map<std::string, std::string>& names,
                         const char* role, size_t layer) {
  const auto found = names.find(role);
  if (found == names.end()) matcher.refuse(formatted("the config gives no {}", role));
  return name_for_layer(found->second, layer);
}

void expect_list(Match& node, std::string_view name, const Integers& otherwise,
                 const Integers& wanted) {
  const auto value = node.attribute<Integers>(name, otherwise);
  if (value != wanted) node.refuse("has {} = {}, not {}", name, describe(value), describe(wanted));
}

Value match_transpose(Matcher& matcher, const Value& output, const Integers& order) {
  Match& transpose = matcher.take(output, kTranspose);
  expect_list(transpose, "perm", {}, order);
  return transpose.input(0);
}

// The operands of an Add, the one that `op` makes first.
std::pair<Value, Value> match_sum_with(Matcher& matcher, const Value& output, const Op& op) {
  Match& add = matcher.take(output, kAdd);
  const bool first = matcher.comes_from(add.input(0), op);
  return {add.input(first ? 0 : 1), add.input(first ? 1 : 0)};
}

// Gelu(Conv(input)). Returns the input.
Value match_convolution(Matcher& matcher, const Value& output, int64_t stride, Linear& linear) {
  constexpr auto kFrames = static_cast<int64_t>(kConvolvedFrames);
  const Activated activated = match_activation(matcher, output);
  if (activated.up || activated.activation != Activation::kGelu) {
    matcher.refuse(output, "is not the exact GELU of a convolution");
  }
  Match& node = matcher.take(activated.gate, kConv);
  node.expect("group", 1, {1});
  expect_list(node, "dilations", {1}, {1});
  expect_list(node, "kernel_shape", {kFrames}, {kFrames});
  expect_list(node, "pads", {0, 0}, {1, 1});
  expect_list(node, "strides", {1}, {stride});
  Tensor weight = matcher.tensor(node.input(1), matcher.float_types(), 3);
  if (weight.dims[2] != kFrames) node.refuse("has weights of {}", describe(weight.dims));
  weight.dims = {weight.dims[0], weight.dims[1] * kFrames};
  linear = {in_frame_order(*table_matrix(weight)), matcher.floats(node.input(2))};
  return node.input(0);
}

// One of the decoder's layers' keys or values, cut into heads. Returns them as they were projected.
Value match_heads(Matcher& matcher, const char* role, size_t layer, const Integers& shape) {
  const Value output = matcher.take_output(
      name_of_role(matcher, matcher.config().outputs, role, layer), {matcher.precision()});
  Match& reshape = matcher.take(
      match_transpose(matcher, matcher.before_float_casts(output), {0, 2, 1, 3}), kReshape);
  reshape.expect("allowzero", 0, {0, 1});
  matcher.expect_integers(reshape.input(1), 1, {shape});
  return reshape.input(0);
}

SpeechEncoder match_encoder(Matcher& matcher, const Transformer& decoder) {
  SpeechEncoder encoder;
  const Value hidden = matcher.before_float_casts(matcher.take_output(
      name_of_role(matcher, matcher.config().outputs, "encoder_hidden_states", 0),
      matcher.float_types()));
  WhisperLayers found = match_whisper_layers(matcher, hidden, WhisperPart::kEncoder);
  encoder.body = {found.shape, found.attention_scale, found.activation, std::move(found.layers),
                  std::move(found.final_norm)};

  const auto [frames, positions] = match_sum_with(matcher, found.input, kTranspose);
  encoder.positions = table_matrix(matcher.tensor(positions, matcher.float_types(), 2));
  const Value convolved = match_convolution(matcher, match_transpose(matcher, frames, {0, 2, 1}),
                                            kFramesPerPosition, encoder.second_convolution);
  encoder.features_name = matcher.config().inputs.at("audio_features");
  matcher.take_input(match_convolution(matcher, convolved, 1, encoder.first_convolution),
                     encoder.features_name, matcher.float_types());

  const Integers shape = {-1, static_cast<int64_t>(encoder.positions->rows()),
                          static_cast<int64_t>(decoder.shape.heads),
                          static_cast<int64_t>(decoder.shape.head_size)};
  for (size_t layer = 0; layer < decoder.layers.size(); ++layer) {
    const Projection both = match_projections(
        matcher, {match_heads(matcher, "cross_present_key_names", layer, shape),
                  match_heads(matcher, "cross_present_value_names", layer, shape)});
    matcher.expect_same(both.input, hidden.name);
    if (both.widths[0] != both.widths[1]) {
      matcher.refuse(formatted("layer {}'s keys and values differ in width", layer));
    }
    encoder.keys_and_values.push_back(plain_linear(matcher, both));
  }
  matcher.finish();
  return encoder;
}

// Gather(Shape(input), axis)
void match_length(Matcher& matcher, const Value& output, std::string_view input, int64_t axis) {
  Match& gather = matcher.take(output, kGather);
  gather.expect("axis", 0, {0});
  matcher.expect_integers(gather.input(1), 0, {{axis}});
  Match& shape = matcher.take(gather.input_as_written(0), kShape);
  shape.expect("start", 0, {0});
  matcher.expect_same(shape.input(0), input);
}

Value match_list_of_one(Matcher& matcher, const Value& output) {
  Match& unsqueeze = matcher.take(output, kUnsqueeze);
  matcher.expect_integers(unsqueeze.input(1), 1, {{0}});
  return unsqueeze.input_as_written(0);
}

// table[past : past + new], where the lengths are those of the first keys and of the ids.
MatrixPtr match_positions(Matcher& matcher, const Value& output) {
  const auto& names = matcher.config().inputs;
  Match& slice = matcher.take(output, kSlice);
  matcher.expect_integers(slice.input(3), 1, {{0}});
  if (slice.has_input(4)) matcher.expect_integers(slice.input(4), 1, {{1}});
  const Value past = match_list_of_one(matcher, slice.input_as_written(1));
  match_length(matcher, past, name_for_layer(names.at("past_key_names"), 0), 2);
  Match& end = matcher.take(match_list_of_one(matcher, slice.input_as_written(2)), kAdd);
  const size_t past_input = end.input_as_written(0).name == past.name ? 0 : 1;
  matcher.expect_same(end.input_as_written(past_input), past.name);
  match_length(matcher, end.input_as_written(1 - past_input), names.at("input_ids"), 1);
  return table_matrix(matcher.tensor(slice.input(0), matcher.float_types(), 2));
}

void match_pasts(Matcher& matcher, const WhisperLayers::Nodes& nodes, size_t layer) {
  constexpr size_t kPastKey = 6;
  match_cache(matcher, *nodes.own, kPastKey, layer);
  for (size_t input = 1; const char* role : {"cross_past_key_names", "cross_past_value_names"}) {
    matcher.take_input(nodes.cross->input_as_written(input++),
                       name_of_role(matcher, matcher.config().inputs, role, layer),
                       {matcher.precision()});
  }
}

Transformer match_decoder(Matcher& matcher) {
  const DecoderConfig& config = matcher.config();
  const Value logits = matcher.take_output(config.outputs.at("logits"), matcher.float_types());
  const Projection head = match_projection(matcher, matcher.before_float_casts(logits));
  WhisperLayers found = match_whisper_layers(matcher, head.input, WhisperPart::kDecoder);
  for (size_t layer = 0; layer < found.nodes.size(); ++layer) {
    match_pasts(matcher, found.nodes[layer], layer);
  }
  // A quantised embedding may end with a Slice too, and the builder puts the positions last.
  Match& sum = matcher.take(found.input, kAdd);
  const size_t tokens = matcher.comes_from(sum.input(1), kSlice) ? 0 : 1;
  const Embedding embedding = match_embedding(matcher, sum.input(tokens), head.weight);
  matcher.take_input(embedding.ids, config.inputs.at("input_ids"),
                     {ElementType::kInt32, ElementType::kInt64});

  Transformer model;
  model.shape = found.shape;
  model.shape.vocab_size = embedding.table->rows();
  model.embedding = embedding.table;
  model.positions = match_positions(matcher, sum.input(1 - tokens));
  model.attention_scale = found.attention_scale;
  model.activation = found.activation;
  model.layers = std::move(found.layers);
  model.final_norm = std::move(found.final_norm);
  model.head = plain_linear(matcher, head);
  matcher.finish();
  return model;
}

}  // namespace
}  // namespace onnx

SpeechModel recognise_whisper(const Config& config) {
  const DecoderConfig encoder = encoder_graph(config);
  if (const Provider* provider = encoder.session_options.accelerator();
      provider != nullptr && config.decoder.session_options.accelerator() == nullptr) {
    throw Unsupported(formatted("the encoder has the provider \"{}\"", provider->name));
  }
  SpeechModel model{.encoder = {}, .decoder = recognise_decoder(config, onnx::match_decoder)};
  const onnx::Graph graph =
      onnx::read_graph(onnx::open_graph(config, encoder, "encoder"), config.model_data);
  onnx::Matcher matcher(graph, encoder, encoder.inputs.at("audio_features"));
  matcher.refusing_errors([&] {
    model.encoder = onnx::match_encoder(matcher, model.decoder);
    validate(model);
  });
  return model;
}

}  // namespace tokenmill
