#pragma once

#include <tokenmill.h>

#include <memory>

#include "cli/commands.h"

namespace tokenmill::cli {

// The model's config with the options laid over it. Downloads the model if need be.
std::unique_ptr<OgaConfig> open_config(const ModelOptions& options);

// Shows its progress on a terminal, if it is slow.
std::unique_ptr<OgaModel> load_model(const OgaConfig& config);

inline constexpr const char* kAdapter = "adapter";

// Holds the options' adapter under the name kAdapter. Null if they have none.
std::unique_ptr<OgaAdapters> load_adapter(const OgaModel& model, const ModelOptions& options);

}  // namespace tokenmill::cli
