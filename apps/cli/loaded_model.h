#pragma once

#include <tokenmill.h>

#include <cstddef>
#include <memory>
#include <string>

#include "cli/commands.h"

namespace tokenmill::cli {

// The model's config with the options laid over it. Downloads the model if need be.
std::unique_ptr<OgaConfig> open_config(const ModelOptions& options);

struct LoadedModel {
  explicit LoadedModel(const OgaConfig& config);

  // For one sequence that may fill the context, whatever search the model's config asks for.
  std::unique_ptr<OgaGeneratorParams> make_params() const;

  std::unique_ptr<OgaModel> handle;
  std::string description;  // as JSON
  size_t context_length;
  size_t vocab_size;
};

}  // namespace tokenmill::cli
