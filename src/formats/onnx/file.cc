#include "formats/onnx/file.h"

#include <utility>

#include "base/error.h"
#include "base/files.h"

namespace tokenmill::onnx {

File open_file(const std::filesystem::path& folder, std::string_view name, const ModelData& data) {
  std::filesystem::path path = path_inside(folder, name);
  if (const auto found = data.find(std::string(name)); found != data.end()) {
    return {std::move(path), {nullptr, found->second, true}};
  }
  const auto mapping = std::make_shared<MappedFile>(path);
  return {std::move(path), {mapping, mapping->bytes()}};
}

File open_graph(const Config& config, const GraphConfig& graph, std::string_view section) {
  if (graph.filename.empty()) {
    fail("{} names no model.{}.filename", (config.folder / "genai_config.json").string(), section);
  }
  File file = open_file(config.folder, graph.filename, config.model_data);
  if (file.path.extension() == ".ort") {
    throw Unsupported(
        formatted("{}: graphs in ONNX Runtime's own format are not supported", file.name()));
  }
  return file;
}

}  // namespace tokenmill::onnx
