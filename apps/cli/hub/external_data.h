#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>

namespace tokenmill::cli {

// The files in which an ONNX model keeps tensors, relative to its own folder. Nothing if `graph` is
// not a whole ONNX model.
std::optional<std::set<std::string>> external_data_files(const std::filesystem::path& graph);

}  // namespace tokenmill::cli
