// A GenAI folder's graphs: the reader, the recognisers, and the weights that they find.
#include <charconv>
#include <vector>

#include "base/onnx_storage.h"
#include "formats/config_files.h"
#include "formats/onnx/signature.h"
#include "fuzz/harness.h"
#include "fuzz/models.h"

namespace tokenmill::fuzz {
namespace {

using Bytes = std::vector<std::byte>;

constexpr size_t kMaxFileBytes = size_t{1} << 20;
constexpr size_t kMaxFilesKept = 128;

// So that an input is small, each large tensor is in an external file, whose name is its size. With
// that on the heap, a read past the tensor's end shows.
std::map<size_t, Bytes> external_files;

void add_external_files(const OnnxStorage& storage, Config& config) {
  for (const ExternalTensor& tensor : storage.external) {
    const std::string name(tensor.location);
    size_t size = 0;
    std::from_chars(name.data(), name.data() + name.size(), size);
    if (size > kMaxFileBytes) continue;
    config.model_data[name] = external_files.try_emplace(size, size).first->second;
  }
}

}  // namespace

void run(const Parts& parts) {
  static const Config blank = load_config(
      folder_of({{"genai_config.json", R"({"model": {"type": "llama", "context_length": 1}})"}})
          .string());
  if (external_files.size() > kMaxFilesKept) external_files.clear();
  Config config = blank;
  overlay_config(config, part(parts, "config"));
  std::vector<Bytes> graphs;
  for (const auto& [name, contents] : parts) {
    if (!name.ends_with(".onnx")) continue;
    const std::span bytes = std::as_bytes(std::span(contents));
    const Bytes& graph = graphs.emplace_back(bytes.begin(), bytes.end());
    if (const auto storage = read_onnx_storage(graph)) add_external_files(*storage, config);
    config.model_data[name] = graph;
  }
  attempt([&] { read_signature(config); });
  try {
    read_model(config);
  } catch (const Unsupported&) {
    read_rotary_switch(config);  // for ONNX Runtime
  }
}

}  // namespace tokenmill::fuzz
