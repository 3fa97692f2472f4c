#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "backends/ort/media_graph.h"
#include "model/config.h"
#include "model/runner.h"

namespace tokenmill::ort {

// A multimodal folder's model.embedding, which makes the rows that its decoder takes.
class EmbeddingGraph {
 public:
  // `width` is that of the decoder's rows.
  EmbeddingGraph(const Config& config, size_t width);

  FloatRows embed(std::span<const int32_t> text) const { return run(text, "", {}); }
  // For the placeholders of one image or sound. `role` is "image_features" or "audio_features".
  FloatRows embed(std::span<const int32_t> placeholders, const std::string& role,
                  FloatRows features) const;

 private:
  FloatRows run(std::span<const int32_t> ids, const std::string& features_role,
                const FloatRows& features) const;
  void check_width(const FloatRows& rows, std::string_view what) const;

  MediaGraph graph_;
  size_t width_;
};

// A runner that takes ids too, for one that takes only embeddings.
std::unique_ptr<Runner> taking_ids(std::unique_ptr<Runner> decoder,
                                   std::shared_ptr<const EmbeddingGraph> embedding);

}  // namespace tokenmill::ort
