#pragma once

#include <string_view>

#include "base/error.h"
#include "model/config.h"

namespace tokenmill::ort {

// For a graph whose inputs or outputs are not those that its part of the config describes.
[[noreturn]] inline void fail_as_misfit(const Config& config, const GraphConfig& graph,
                                        std::string_view reason) {
  fail("{} does not fit its config: {}", (config.folder / graph.filename).string(), reason);
}

}  // namespace tokenmill::ort
