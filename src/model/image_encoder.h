#pragma once

#include <cstddef>
#include <cstdint>

#include "model/encoder.h"

namespace tokenmill {

// SmolVLM's part before its decoder, which turns each square tile of an image into a few tokens.
struct ImageEncoder {
  static constexpr size_t kChannels = 3;

  size_t tile_tokens() const { return (side / merged_side) * (side / merged_side); }

  size_t patch_size = 0;   // in pixels
  size_t side = 0;         // of a tile, in patches
  size_t merged_side = 0;  // of the square of patches that makes a token; it divides `side`
  Linear patches;          // from [channel][row][column]
  MatrixPtr positions;     // a row to add to each patch
  Encoder body;
  Linear connector;   // from a square's patches, in reading order, to the decoder's width
  int32_t token = 0;  // that holds a place in a prompt for each of the connector's rows
};

}  // namespace tokenmill
