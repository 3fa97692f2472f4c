#pragma once

#include <map>
#include <string>

#include "formats/onnx/file.h"
#include "model/config.h"

namespace tokenmill::ort {

// The session entry that names where the weight files of a graph in memory are.
inline constexpr const char* kWeightsFolder =
    "session.model_external_initializers_file_folder_path";

// Checks what ONNX Runtime is about to open, since its own checks vary by version and its errors do
// not name the file: that the graph and its weight files are whole, that none lies outside the
// folder, and that there is memory for what it will copy.
// ONNX Runtime follows no link to another folder. If there is one, this gives all the weight files
// by their names, for it to take from memory.
std::map<std::string, onnx::File> check_graph_files(const Config& config, const GraphConfig& graph);

}  // namespace tokenmill::ort
