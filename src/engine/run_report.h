#pragma once

#include <chrono>
#include <string>

#include "engine/batch.h"
#include "engine/graph_tensors.h"

namespace tokenmill {

// Logs whichever of the latest run's tensors the log's switches ask for.
void log_run(Batch& batch, const GraphTensors& tensors);

// Writes the latest run to PREFIX_TIME.json, in the Trace Event format that browsers show.
void write_profile(const std::string& prefix, const LatestRun& run,
                   std::chrono::system_clock::time_point start);

}  // namespace tokenmill
