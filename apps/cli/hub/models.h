#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "cli/hub/name.h"

namespace tokenmill::cli {

// Brings the cache up to date with the hub, and gives the model's folder there. `files` are
// relative to that folder; with none, it takes those that running the model needs.
std::filesystem::path pull_model(const HubName& name, const std::vector<std::string>& files);

// The folder of that name, or else the hub model's. Uses the network only if the cache lacks files.
std::filesystem::path find_or_pull_model(const std::string& folder_or_hub_name);

}  // namespace tokenmill::cli
