#pragma once

#include <filesystem>
#include <functional>
#include <memory>

#include "model/config.h"
#include "model/media_encoder.h"
#include "model/runner.h"

namespace tokenmill::ort {

class EmbeddingGraph;

// Opens the encoders of a GenAI folder that has an embedding graph, and its adapters for them.
// A type whose placeholders we do not know takes only text.
std::unique_ptr<MediaEncoder> load_multimodal_encoder(
    const Config& config, std::shared_ptr<const EmbeddingGraph> embedding,
    const std::function<AdapterPtr(const std::filesystem::path&)>& load_adapter);

}  // namespace tokenmill::ort
