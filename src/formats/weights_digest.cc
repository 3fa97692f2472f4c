#include "formats/weights_digest.h"

#include <algorithm>
#include <vector>

#include "base/error.h"
#include "formats/digest.h"
#include "formats/onnx/graph.h"
#include "formats/safetensors.h"

namespace tokenmill {
namespace {

// Training changes nearly every value of a tensor that it changes at all.
constexpr size_t kSampleBytes = 256;
constexpr size_t kSamplesOfOpaqueFile = 1024;

std::span<const std::byte> middle_of(std::span<const std::byte> bytes) {
  const size_t size = std::min(bytes.size(), kSampleBytes);
  return bytes.subspan((bytes.size() - size) / 2, size);
}

void add_sample(Digest& digest, std::span<const std::byte> bytes, const auto& file) {
  const std::span sample = middle_of(bytes);
  digest.add(sample);
  file.release(sample);
}

std::string checkpoint_digest(const Config& config) {
  Digest digest;
  const Safetensors tensors = Safetensors::of_checkpoint(config.folder);
  for (const auto& [name, tensor] : tensors.stored()) {
    add_sample(digest.add(name), tensor.bytes, *tensor.file);
  }
  return digest.hex();
}

std::string graph_digest(const Config& config) {
  Digest digest;
  const onnx::Graph graph = onnx::read_graph(onnx::open_decoder(config), config.model_data);
  for (const auto& [name, tensor] : graph.initializers) {
    add_sample(digest.add(name), tensor.data.bytes, tensor.data);
  }
  return digest.hex();
}

std::string opaque_file_digest(const Config& config) {
  Digest digest;
  const onnx::FileBytes file =
      onnx::open_file(config.folder, config.decoder.filename, config.model_data).contents;
  const size_t part = file.bytes.size() / kSamplesOfOpaqueFile;
  for (size_t index = 0; index < kSamplesOfOpaqueFile; ++index) {
    add_sample(digest, file.bytes.subspan(index * part, part), file);
  }
  return digest.hex();
}

}  // namespace

std::string weights_digest(const Config& config) {
  if (config.format == ModelFormat::kCheckpoint) return checkpoint_digest(config);
  try {
    return graph_digest(config);
  } catch (const Error&) {  // ONNX Runtime opens graphs that we cannot, such as its own format
    return opaque_file_digest(config);
  }
}

std::string weights_digest(const Adapter& adapter) {
  Digest digest;
  for (const auto& [name, tensor] : adapter.inputs) {
    digest.add(name).add(middle_of(tensor->bytes()));
  }
  for (const LowRank& update : adapter.updates) {
    if (update.a->rows() == 0) continue;
    for (const MatrixPtr& matrix : {update.a, update.b}) {
      std::vector<float> row(matrix->columns());
      matrix->read_floats(0, 1, row.data());
      digest.add(std::as_bytes(std::span(row)));
    }
  }
  return digest.hex();
}

}  // namespace tokenmill
