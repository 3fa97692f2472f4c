#include "backends/ort/graph_files.h"

#include <algorithm>
#include <ranges>
#include <string_view>
#include <system_error>

#include "base/error.h"
#include "base/folder_path.h"
#include "base/links.h"
#include "base/onnx_storage.h"
#include "model/memory_room.h"

namespace tokenmill::ort {
namespace {

std::string_view entry(const GraphConfig& graph, const std::string& key) {
  const auto found = graph.session_options.entries.find(key);
  return found == graph.session_options.entries.end() ? std::string_view() : found->second;
}

}  // namespace

std::map<std::string, onnx::File> check_graph_files(const Config& config,
                                                    const GraphConfig& graph) {
  onnx::File model = onnx::open_file(config.folder, graph.filename, config.model_data);
  const size_t graph_bytes = model.contents.bytes.size();
  if (graph_bytes == 0) fail("{} is empty", model.name());
  // ONNX Runtime's own format has no weight files.
  if (model.path.extension() == ".ort" || entry(graph, "session.load_model_format") == "ORT")
    return {};
  const auto storage = read_onnx_storage(model.contents.bytes);
  if (!storage) fail("{} is cut off or damaged, at {} bytes", model.name(), graph_bytes);

  // It maps weight files, but on the CPU it packs a copy of each product's weights.
  const bool packs = graph.session_options.accelerator() == nullptr &&
                     entry(graph, "session.disable_prepacking") != "1";
  size_t copied = graph_bytes;
  const std::filesystem::path path = model.path;
  if (const std::string_view folder = entry(graph, kWeightsFolder); !folder.empty()) {
    model.path = without_final_slash(folder) / path.filename();
  }
  std::map<std::string, onnx::File> files;
  for (const ExternalTensor& tensor : storage->external) {
    onnx::File& file = files[std::string(tensor.location)];
    if (!file.contents) file = onnx::open_weights(model, tensor.location, config.model_data);
    onnx::tensor_bytes(file, tensor.name, tensor.offset, tensor.length);
    if (packs && storage->multiplied.contains(tensor.name)) copied += tensor.length;
  }
  MemoryRoom().require(copied, path);
  std::error_code absent;
  const std::filesystem::path real_folder = canonical(model.path, absent).parent_path();
  const auto is_in_reach = [&](const onnx::File& file) {
    return file.contents.borrowed || really_inside(file.path, model.path.parent_path()) ||
           really_inside(file.path, real_folder);
  };
  if (std::ranges::all_of(files | std::views::values, is_in_reach)) files.clear();
  return files;
}

}  // namespace tokenmill::ort
