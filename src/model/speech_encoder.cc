#include "model/speech_encoder.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "model/graph_options.h"

namespace tokenmill {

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

}  // namespace tokenmill
