#include "formats/safetensors.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/files.h"
#include "formats/folder.h"
#include "formats/json_value.h"
#include "formats/mapped_matrix.h"

namespace tokenmill {
namespace {

struct Dtype {
  std::string_view name;
  FloatType type;
};

constexpr Dtype kDtypes[] = {
    {"BF16", FloatType::kBFloat16}, {"F16", FloatType::kFloat16}, {"F32", FloatType::kFloat32}};

// A file is a little-endian 64-bit length, a JSON header of that length, and the data.
struct Contents {
  JsonValue header;
  std::span<const std::byte> data;
};

Contents split(const MappedFile& file) {
  const std::string path = file.path().string();
  std::span<const std::byte> rest = file.bytes();
  if (rest.empty()) fail("{} is empty, and should hold weights", path);
  uint64_t length = 0;
  if (rest.size() < sizeof length) fail("{} is cut off: it has only {} bytes", path, rest.size());
  std::memcpy(&length, rest.data(), sizeof length);
  rest = rest.subspan(sizeof length);
  if (length > rest.size()) {
    fail("{} is cut off, or is not a safetensors file: it has {} bytes, and a header of {}", path,
         file.bytes().size(), length);
  }
  const std::string_view header(reinterpret_cast<const char*>(rest.data()), length);
  return {JsonValue::from_text(header, "the header of " + path), rest.subspan(length)};
}

std::vector<size_t> sizes_in(const JsonValue& array) {
  std::vector<size_t> sizes;
  for (const JsonValue& element : array.elements()) sizes.push_back(element.size());
  return sizes;
}

std::string describe(const std::vector<size_t>& shape) {
  std::string text;
  for (const size_t size : shape) text += formatted("{}{}", text.empty() ? "" : ", ", size);
  return "[" + text + "]";
}

}  // namespace

Safetensors Safetensors::of_file(const std::filesystem::path& file) {
  Safetensors tensors(file.string());
  tensors.add_file(file);
  return tensors;
}

Safetensors Safetensors::of_checkpoint(const std::filesystem::path& folder) {
  if (const auto file = find_file(folder, "model.safetensors")) return of_file(*file);
  const auto index = find_file(folder, "model.safetensors.index.json");
  if (!index) {
    fail(
        "{} has neither model.safetensors nor model.safetensors.index.json. An ONNX graph needs "
        "its genai_config.json, and other forms of weights, such as pytorch_model.bin, must be "
        "saved as safetensors first",
        folder.string());
  }
  Safetensors tensors("the checkpoint in " + folder.string());
  std::set<std::string> shards;
  for (const auto& [name, shard] : JsonValue::from_file(*index).at("weight_map").members()) {
    if (!shards.insert(shard.text()).second) continue;
    const std::filesystem::path file = path_inside(folder, shard.text());
    if (std::error_code error; !exists(file, error) && !error) {
      fail("{} lists the shard {}, which is missing; copy it there, or run `tokenmill pull` again",
           index->string(), shard.text());
    }
    tensors.add_file(file);
  }
  return tensors;
}

void Safetensors::add_file(const std::filesystem::path& path) {
  const auto file = std::make_shared<const MappedFile>(path);
  const auto [header, data] = split(*file);
  std::vector<std::pair<size_t, size_t>> ranges;
  for (const auto& [name, entry] : header.members()) {
    if (name == "__metadata__") continue;
    const JsonValue offsets = entry.at("data_offsets");
    const std::vector<size_t> range = sizes_in(offsets);
    if (range.size() != 2 || range[0] > range[1]) offsets.reject("a start and an end");
    if (range[1] > data.size()) {
      fail("{} is cut off: {} ends at byte {} of its data, which has {}", path.string(), name,
           range[1], data.size());
    }
    ranges.emplace_back(range[0], range[1]);
    const Tensor tensor{file, data.subspan(range[0], range[1] - range[0]), entry.at("dtype").text(),
                        sizes_in(entry.at("shape"))};
    if (const auto [known, added] = tensors_.emplace(name, tensor); !added) {
      fail("{} is in both {} and {}", name, known->second.file->path().string(), path.string());
    }
  }
  // With shared bytes, a small file could describe a model of any size.
  std::ranges::sort(ranges);
  const auto overlap = std::ranges::adjacent_find(
      ranges, [](const auto& one, const auto& next) { return one.second > next.first; });
  if (overlap != ranges.end()) {
    fail("{} has tensors that overlap at byte {} of its data", path.string(), overlap[1].first);
  }
}

std::vector<std::string> Safetensors::remaining() const {
  std::vector<std::string> names;
  names.reserve(tensors_.size());
  for (const auto& [name, tensor] : tensors_) names.push_back(name);
  return names;
}

MatrixPtr Safetensors::take_matrix(const std::string& name, size_t rows, size_t columns) {
  return take(name, {rows, columns});
}

std::vector<float> Safetensors::take_vector(const std::string& name, size_t size) {
  const MatrixPtr row = take(name, {size});
  std::vector<float> values(size);
  row->read_floats(0, 1, values.data());
  row->release(0, 1);
  return values;
}

MatrixPtr Safetensors::take(const std::string& name, const std::vector<size_t>& shape) {
  const auto node = tensors_.extract(name);
  if (node.empty()) fail("{} has no tensor {}", source_, name);
  const Tensor& tensor = node.mapped();
  const std::string path = tensor.file->path().string();
  const auto* dtype = std::ranges::find(kDtypes, tensor.dtype, &Dtype::name);
  if (dtype == std::end(kDtypes)) {
    throw Unsupported(formatted("{}: {} holds {} values, and only BF16, F16 and F32 can be read",
                                path, name, tensor.dtype));
  }
  if (tensor.shape != shape) {
    fail("{}: {} has the shape {}, and by the config should have {}", path, name,
         describe(tensor.shape), describe(shape));
  }
  try {
    const bool has_rows = shape.size() > 1;
    size_t columns = 1;
    for (const size_t size : std::span(shape).subspan(has_rows)) {
      if (__builtin_mul_overflow(columns, size, &columns)) fail("{} has too many values", path);
    }
    return mapped_matrix(tensor.file, tensor.bytes, dtype->type, has_rows ? shape[0] : 1, columns);
  } catch (const Error& error) {
    fail("{}, the tensor {}", error.what(), name);
  }
}

}  // namespace tokenmill
