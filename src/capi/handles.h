#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/tensor.h"
#include "engine/engine.h"
#include "engine/generator.h"
#include "engine/model.h"
#include "engine/model_tokenizer.h"
#include "media/audio.h"
#include "media/image.h"
#include "model/config.h"

// What the C ABI's opaque types are. A handle is never shared: what must outlive it is behind a
// shared_ptr. ort_genai.h completes the same names in its own way, so the library cannot include
// it.

struct OgaConfig {
  tokenmill::Config config;
};

struct OgaModel {
  std::shared_ptr<const tokenmill::Model> model;
};

struct OgaGeneratorParams {
  std::shared_ptr<tokenmill::GeneratorParams> params;
};

struct OgaGenerator {
  tokenmill::Generator generator;
};

struct OgaEngine {
  tokenmill::Engine engine;
};

struct OgaRequest {
  ~OgaRequest() {
    if (request) request->abandon();
  }

  std::shared_ptr<tokenmill::Request> request;
};

struct OgaRequestOptions {
  uint64_t max_session_tokens = 0;
};

struct OgaSpeculativeStats {
  tokenmill::SpeculationStats stats;
};

struct OgaAdapters {
  std::shared_ptr<tokenmill::Adapters> adapters;
};

struct OgaTokenizer {
  std::shared_ptr<tokenmill::ModelTokenizer> tokenizer;
};

struct OgaTokenizerStream {
  tokenmill::ModelTokenizer::Stream stream;
};

struct OgaSequences {
  std::vector<std::vector<int32_t>> rows;
};

struct OgaStringArray {
  std::deque<std::string> strings;  // growing a vector would move the short ones that are lent out
};

struct OgaTensor {
  std::shared_ptr<const tokenmill::Tensor> tensor;
};

struct OgaNamedTensors {
  std::map<std::string, std::shared_ptr<const tokenmill::Tensor>> tensors;
};

struct OgaImages {
  std::vector<tokenmill::Image> images;
};

struct OgaAudios {
  std::vector<tokenmill::AudioFile> audios;
};
