#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "backends/ort/media_graph.h"
#include "base/tensor.h"
#include "model/config.h"

namespace tokenmill::ort {

// The names that go with images, or with sounds.
struct Modality {
  const char* section;   // of the config
  const char* noun;      // for messages
  const char* data;      // the processor's tensor that holds the files
  const char* mask;      // and the one for the role "attention_mask"
  const char* features;  // the role of the graph's output
};

inline constexpr Modality kImages{"vision", "image", "pixel_values", "image_attention_mask",
                                  "image_features"};
inline constexpr Modality kSounds{"speech", "sound", "audio_embeds", "audio_attention_mask",
                                  "audio_features"};

// Where one image or sound lies in the processor's tensor, along its first axis.
struct MediaFile {
  size_t index;
  size_t first_row;
  size_t rows;
  size_t grid_width = 0;  // in tokens, for Qwen-VL
};

// A folder's model.vision or model.speech. It runs on one file at a time, which bounds its memory
// and the wait for a cancellation, and tells whose features are whose.
class FileEncoder {
 public:
  // With `has_grid`, an image's pixels are rows of patches, as Qwen-VL's are.
  FileEncoder(const Config& config, const MediaConfig& graph, const Modality& modality,
              bool has_grid);

  // The input for a processor's tensor, or null.
  const Signature::Port* port_for(std::string_view tensor) const;

  std::vector<MediaFile> files_in(const NamedTensors& inputs) const;
  // `count` is that of all the files.
  FloatRows encode(const NamedTensors& inputs, const MediaFile& file, size_t count) const;

 private:
  const Tensor* find(const NamedTensors& inputs, std::string_view role) const;
  const Tensor& require(const NamedTensors& inputs, std::string_view role) const;
  std::vector<MediaFile> files_on_grids(const Tensor& grids, size_t rows) const;

  MediaConfig config_;
  const Modality& modality_;
  bool has_grid_;
  MediaGraph graph_;
};

}  // namespace tokenmill::ort
