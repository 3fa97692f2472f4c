#include "formats/onnx/file.h"

#include <system_error>
#include <utility>

#include "base/error.h"
#include "base/files.h"
#include "base/links.h"
#include "formats/onnx/wire.h"

namespace tokenmill::onnx {

File open_file(const std::filesystem::path& folder, std::string_view name, const ModelData& data) {
  std::filesystem::path path = path_inside(folder, name);
  if (const auto found = data.find(std::string(name)); found != data.end()) {
    return {std::move(path), {nullptr, found->second, true}};
  }
  const auto mapping = std::make_shared<MappedFile>(path);
  return {std::move(path), {mapping, mapping->bytes()}};
}

File open_weights(const File& model, std::string_view location, const ModelData& data) {
  const std::filesystem::path folder = model.path.parent_path();
  File file = open_file(folder, location, data);
  // In a folder of links, the weights lie beside the real graph.
  std::error_code absent;
  const std::filesystem::path real_folder = canonical(model.path, absent).parent_path();
  const bool beside = !absent && canonical(file.path, absent).parent_path() == real_folder;
  if (!file.contents.borrowed && !beside) check_link(file.path, folder, ".onnx");
  return file;
}

FileBytes tensor_bytes(const File& file, std::string_view tensor, size_t offset, size_t length) {
  const size_t file_size = file.contents.bytes.size();
  if (offset > file_size || length > file_size - offset) {
    fail("{} is cut off: it has {} bytes, and tensor {} needs {} from byte {}", file.name(),
         file_size, in_quotes(tensor), length, offset);
  }
  return file.contents.with(file.contents.bytes.subspan(offset, length));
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
