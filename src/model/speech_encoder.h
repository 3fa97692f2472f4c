#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "model/config.h"
#include "model/encoder.h"
#include "model/transformer.h"

namespace tokenmill {

// A convolution makes a frame from this many: the one in its place, and that one's neighbours.
inline constexpr size_t kConvolvedFrames = 3;
inline constexpr size_t kFramesPerPosition = 2;

// Whisper's encoder, from mel frames to the keys and values that its decoder attends to.
struct SpeechEncoder {
  // Each is a projection of whole frames that lie side by side, with zeros beyond the clip's ends,
  // and then GELU. The second steps by kFramesPerPosition.
  Linear first_convolution;
  Linear second_convolution;
  MatrixPtr positions;  // a row for each position, which is added to its frame
  Encoder body;
  std::vector<Linear> keys_and_values;  // for each of the decoder's layers
  std::string features_name;            // in its graph, if it came from one

  size_t mel_bins() const { return first_convolution.weight->columns() / kConvolvedFrames; }
  size_t frames() const { return positions->rows() * kFramesPerPosition; }
};

struct SpeechModel {
  SpeechEncoder encoder;
  Transformer decoder;
};

// A Whisper folder's encoder, with the decoder's threads and providers unless it names its own.
DecoderConfig encoder_graph(const Config& config);

// Files have each row of a convolution as [channel][frame]. This gives [frame][channel].
MatrixPtr in_frame_order(const Matrix& convolution);

// Fails, naming the part, unless every part fits the shapes. Backends rely on this.
void validate(const SpeechModel& model);

}  // namespace tokenmill
