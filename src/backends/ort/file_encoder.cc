#include "backends/ort/file_encoder.h"

#include <utility>

#include "base/error.h"

namespace tokenmill::ort {
namespace {

// GenAI 0.4 had another name for the role.
const char* output_role(const MediaConfig& graph, const Modality& modality) {
  return graph.outputs.contains("visual_features") ? "visual_features" : modality.features;
}

Tensor rows_of(const Tensor& tensor, size_t first, size_t count) {
  std::vector<int64_t> shape = tensor.shape();
  const size_t row_bytes = tensor.bytes().size() / shape[0];
  shape[0] = static_cast<int64_t>(count);
  return {tensor.type(), std::move(shape), tensor.bytes().data() + first * row_bytes};
}

}  // namespace

FileEncoder::FileEncoder(const Config& config, const MediaConfig& graph, const Modality& modality,
                         bool has_grid)
    : config_(graph),
      modality_(modality),
      has_grid_(has_grid),
      graph_(config, graph, modality.section, output_role(graph, modality)) {}

const Signature::Port* FileEncoder::port_for(std::string_view tensor) const {
  return graph_.find_input(std::string(tensor == modality_.mask ? "attention_mask" : tensor));
}

// Under the processor's name for it, or under the graph's.
const Tensor* FileEncoder::find(const NamedTensors& inputs, std::string_view role) const {
  auto found = inputs.find(std::string(role == "attention_mask" ? modality_.mask : role));
  const auto name = config_.inputs.find(std::string(role));
  if (found == inputs.end() && name != config_.inputs.end()) found = inputs.find(name->second);
  return found == inputs.end() ? nullptr : found->second.get();
}

const Tensor& FileEncoder::require(const NamedTensors& inputs, std::string_view role) const {
  if (const Tensor* tensor = find(inputs, role)) return *tensor;
  fail("the inputs have {} and no {}, which {} needs", modality_.data,
       role == "attention_mask" ? modality_.mask : role, graph_.filename());
}

std::vector<MediaFile> FileEncoder::files_in(const NamedTensors& inputs) const {
  const Tensor* data = find(inputs, modality_.data);
  if (data == nullptr || data->bytes().empty()) return {};
  if (data->shape().empty()) fail("{} has no dimensions", modality_.data);
  const auto rows = static_cast<size_t>(data->shape()[0]);
  if (has_grid_) return files_on_grids(require(inputs, "image_grid_thw"), rows);
  std::vector<MediaFile> files;
  while (files.size() < rows) files.push_back({files.size(), files.size(), 1});
  return files;
}

// GenAI's processor pads each image's patches to the most of any, and transformers' does not.
std::vector<MediaFile> FileEncoder::files_on_grids(const Tensor& grids, size_t rows) const {
  if (grids.shape().size() != 2 || grids.shape()[0] == 0 || grids.shape()[1] != 3) {
    fail("image_grid_thw has the shape {}, and should be [images, 3]",
         describe_shape(grids.shape()));
  }
  const int64_t merge = config_.spatial_merge_size;
  std::vector<MediaFile> files;
  size_t patches = 0;
  for (std::span rest = grids.int64s(); !rest.empty(); rest = rest.subspan(3)) {
    const int64_t height = rest[1];
    const int64_t width = rest[2];
    if (rest[0] != 1) fail("image_grid_thw has {} frames, and videos are not supported", rest[0]);
    if (height < 1 || width < 1 || height % merge != 0 || width % merge != 0 ||
        std::cmp_greater(height, (rows - patches) / width)) {
      fail("image_grid_thw has {}, which does not fit {} patches in squares of {} a side",
           describe_shape(rest.first(3)), rows, merge);
    }
    files.push_back({files.size(), patches, static_cast<size_t>(height * width),
                     static_cast<size_t>(width / merge)});
    patches += files.back().rows;
  }
  if (patches == rows) return files;
  const size_t each = rows / files.size();
  for (MediaFile& file : files) {
    if (rows % files.size() != 0 || file.rows > each) {
      fail("pixel_values has {} patches, and image_grid_thw has {}", rows, patches);
    }
    file.first_row = file.index * each;
  }
  return files;
}

FloatRows FileEncoder::encode(const NamedTensors& inputs, const MediaFile& file,
                              size_t count) const {
  return graph_.run([&](std::string_view role, const Signature::Port&) -> Tensor {
    const Tensor& tensor = require(inputs, role);
    if (role == modality_.data) return rows_of(tensor, file.first_row, file.rows);
    // Any other tensor has a row for each file, or is the same for all.
    if (!tensor.shape().empty() && std::cmp_equal(tensor.shape()[0], count)) {
      return rows_of(tensor, file.index, 1);
    }
    return {tensor.type(), tensor.shape(), tensor.data()};
  });
}

}  // namespace tokenmill::ort
