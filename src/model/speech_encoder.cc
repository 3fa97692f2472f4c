#include "model/speech_encoder.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "model/graph_options.h"

namespace tokenmill {
namespace {

void check(const Linear& linear, size_t outputs, size_t inputs, std::string_view name) {
  const Matrix& weight = *linear.weight;
  if (weight.rows() != outputs || weight.columns() != inputs ||
      (!linear.bias.empty() && linear.bias.size() != outputs)) {
    fail("the encoder's {} is {} x {} with {} biases, and should be {} x {}", name, weight.rows(),
         weight.columns(), linear.bias.size(), outputs, inputs);
  }
}

}  // namespace

DecoderConfig encoder_graph(const Config& config) {
  if (!config.encoder) {
    fail("{} has no model.encoder, which Whisper needs",
         (config.folder / "genai_config.json").string());
  }
  DecoderConfig graph = *config.encoder;
  inherit(graph.session_options, config.decoder.session_options);
  return graph;
}

MatrixPtr in_frame_order(const Matrix& convolution) {
  const size_t columns = convolution.columns();
  const size_t channels = columns / kConvolvedFrames;
  std::vector<float> stored(columns);
  std::vector<float> values(convolution.rows() * columns);
  for (size_t row = 0; row < convolution.rows(); ++row) {
    convolution.read_floats(row, 1, stored.data());
    for (size_t i = 0; i < columns; ++i) {
      values[row * columns + i % kConvolvedFrames * channels + i / kConvolvedFrames] = stored[i];
    }
  }
  convolution.release(0, convolution.rows());
  return matrix_of(std::move(values), convolution.rows(), columns);
}

void validate(const SpeechModel& model) {
  const auto& [encoder, decoder] = model;
  validate(decoder);
  validate(encoder.body);
  const size_t width = encoder.body.shape.hidden_size;
  check(encoder.first_convolution, width, kConvolvedFrames * encoder.mel_bins(),
        "first convolution");
  check(encoder.second_convolution, width, kConvolvedFrames * width, "second convolution");
  if (encoder.positions->columns() != width) {
    fail("the encoder's positions have {} values, and should have {}", encoder.positions->columns(),
         width);
  }
  if (encoder.keys_and_values.size() != decoder.layers.size()) {
    fail("the encoder gives keys to {} layers, and the decoder has {}",
         encoder.keys_and_values.size(), decoder.layers.size());
  }
  for (const Linear& linear : encoder.keys_and_values) {
    check(linear, 2 * decoder.shape.kv_heads * decoder.shape.head_size, width,
          "projection to keys and values");
  }
}

}  // namespace tokenmill
