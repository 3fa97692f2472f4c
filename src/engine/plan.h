#pragma once

#include <optional>
#include <string>
#include <variant>

#include "backends/cpu/options.h"
#include "backends/cuda/cuda_runner.h"
#include "model/config.h"
#include "model/image_encoder.h"
#include "model/settings.h"
#include "model/speech_encoder.h"
#include "model/transformer.h"

namespace tokenmill {

// It runs on the CPU, wherever the decoder does.
struct ImagePlan {
  ImageEncoder encoder;
  cpu::Options options;
};

struct CpuPlan {
  Transformer transformer;
  cpu::Options options;
  std::optional<SpeechEncoder> speech = {};
  std::optional<ImagePlan> images = {};
};

struct CudaPlan {
  Transformer transformer;
  cuda::Options options;
  cuda::Card card;
  std::optional<ImagePlan> images = {};
};

struct OrtPlan {
  std::string reason;   // why our own backend does not take the model
  std::string version;  // of ONNX Runtime
};

// A model that has been read and matched to a backend, with no weight loaded yet.
using Plan = std::variant<CpuPlan, CudaPlan, OrtPlan>;

// Throws Unsupported if no backend takes the model.
Plan make_plan(const Config& config, const Settings& settings);

// The card, for the whole process, of later models that name none. Both fail if it cannot be used.
void set_current_gpu(int device);
int current_gpu();
// Names that card in the provider's options, unless they name one.
Config on_current_gpu(Config config);

}  // namespace tokenmill
