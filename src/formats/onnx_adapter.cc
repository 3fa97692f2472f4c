#include <flatbuffers/flatbuffers.h>

#include <algorithm>
#include <set>
#include <string>
#include <utility>

#include "base/error.h"
#include "base/os/mapped_file.h"
#include "formats/adapters.h"

namespace tokenmill {
namespace {

constexpr const char* kIdentifier = "TORT";
constexpr int32_t kFormatVersion = 1;

using flatbuffers::Verifier;
using Bytes = flatbuffers::Vector<uint8_t>;
using Lengths = flatbuffers::Vector<int64_t>;

// The two tables of ONNX Runtime's schema. A field's constant is its offset in the vtable.
struct Parameter : private flatbuffers::Table {
  enum : flatbuffers::voffset_t { kName = 4, kShape = 6, kType = 8, kData = 10 };

  const flatbuffers::String* name() const { return GetPointer<const flatbuffers::String*>(kName); }
  const Lengths* shape() const { return GetPointer<const Lengths*>(kShape); }
  int32_t type() const { return GetField<int32_t>(kType, 0); }
  const Bytes* data() const { return GetPointer<const Bytes*>(kData); }

  bool Verify(Verifier& verifier) const {
    return VerifyTableStart(verifier) && VerifyOffsetRequired(verifier, kName) &&
           verifier.VerifyString(name()) && VerifyOffsetRequired(verifier, kShape) &&
           verifier.VerifyVector(shape()) && VerifyField<int32_t>(verifier, kType, 4) &&
           VerifyOffsetRequired(verifier, kData) && verifier.VerifyVector(data()) &&
           verifier.EndTable();
  }
};

struct Root : private flatbuffers::Table {
  enum : flatbuffers::voffset_t { kVersion = 4, kParameters = 10 };
  using Parameters = flatbuffers::Vector<flatbuffers::Offset<Parameter>>;

  int32_t version() const { return GetField<int32_t>(kVersion, 0); }
  const Parameters* parameters() const { return GetPointer<const Parameters*>(kParameters); }

  bool Verify(Verifier& verifier) const {
    return VerifyTableStart(verifier) && VerifyField<int32_t>(verifier, kVersion, 4) &&
           VerifyOffsetRequired(verifier, kParameters) && verifier.VerifyVector(parameters()) &&
           verifier.VerifyVectorOfTables(parameters()) && verifier.EndTable();
  }
};

const Root& verified_root(const MappedFile& file) {
  const std::string path = file.path().string();
  const auto* bytes = reinterpret_cast<const uint8_t*>(file.bytes().data());
  const size_t size = file.bytes().size();
  if (size >= FLATBUFFERS_MAX_BUFFER_SIZE) {
    fail("{} has {} bytes, and an .onnx_adapter file has under 2 GiB", path, size);
  }
  if (size >= 8 && !flatbuffers::BufferHasIdentifier(bytes, kIdentifier)) {
    fail("{} is not an .onnx_adapter file; give one of those, or the whole folder that PEFT saved",
         path);
  }
  if (size < 8 || !Verifier(bytes, size).VerifyBuffer<Root>(kIdentifier)) {
    fail("{} is cut off or damaged, at {} bytes; download or export the adapter again", path, size);
  }
  const Root& root = *flatbuffers::GetRoot<Root>(bytes);
  if (root.version() != kFormatVersion) {
    fail("{} has the format version {}, and only {} can be read", path, root.version(),
         kFormatVersion);
  }
  return root;
}

std::shared_ptr<const Tensor> copy_of(const Parameter& parameter) {
  // ONNX Runtime does not align its 64-bit values.
  std::vector<int64_t> shape(parameter.shape()->size());
  std::copy_n(parameter.shape()->Data(), shape.size() * sizeof(int64_t),
              reinterpret_cast<uint8_t*>(shape.data()));
  const auto type = static_cast<ElementType>(parameter.type());
  const Bytes& data = *parameter.data();
  // A view, so that the shape allocates nothing until the data has shown it to be real.
  const Tensor view(type, shape, const_cast<uint8_t*>(data.data()));
  if (view.bytes().size() != data.size()) {
    fail("it has {} bytes for {} {} values", data.size(), describe_shape(shape), name_of(type));
  }
  auto tensor = std::make_shared<Tensor>(type, std::move(shape));
  std::ranges::copy(view.bytes(), tensor->bytes().begin());
  return tensor;
}

MatrixPtr transposed(const std::string& name, const Tensor& tensor) {
  if (!is_float(tensor.type())) {
    fail("the adapter's {} holds {} values, and should hold float32, float16 or bfloat16", name,
         name_of(tensor.type()));
  }
  const FloatType type = float_type_of(tensor.type());
  const size_t columns = tensor.shape()[0];
  const size_t rows = tensor.shape()[1];
  std::vector<float> stored(rows * columns);
  if (!stored.empty()) widen(type, tensor.bytes().data(), stored.size(), stored.data());
  std::vector<float> values(stored.size());
  for (size_t i = 0; i < stored.size(); ++i) values[i % rows * columns + i / rows] = stored[i];
  return matrix_of(std::move(values), rows, columns);
}

LowRank fill(const AdapterSlot& slot, const Tensor& a, const Tensor& b, const Shape& shape) {
  const auto inputs = static_cast<int64_t>(size_of(slot.site.role, shape).inputs);
  const auto outputs = static_cast<int64_t>(slot.site.outputs);
  if (a.shape().size() != 2 || a.shape()[0] != inputs) {
    fail("the adapter's {} has the shape {}, and this model needs [{}, rank]", slot.a_input,
         describe_shape(a.shape()), inputs);
  }
  const int64_t rank = a.shape()[1];
  if (b.shape() != std::vector{rank, outputs}) {
    fail("the adapter's {} has the shape {}, and beside an A of rank {} this model needs [{}, {}]",
         slot.b_input, describe_shape(b.shape()), rank, rank, outputs);
  }
  if (std::cmp_greater(rank, kMaxRank)) {
    fail("the adapter's {} has rank {}, and the limit is {}", slot.a_input, rank, kMaxRank);
  }
  return {slot.site, transposed(slot.a_input, a), transposed(slot.b_input, b)};
}

void check_names(const NamedTensors& inputs, std::span<const AdapterSlot> slots) {
  std::set<std::string_view> known;
  for (const AdapterSlot& slot : slots) known.insert({slot.a_input, slot.b_input});
  for (const auto& [name, tensor] : inputs) {
    if (known.contains(name)) continue;
    if (slots.empty()) {
      fail(
          "the adapter has {}, and this model has no adapter inputs; use the graph that was "
          "exported with the adapter, or load the adapter's PEFT folder, which needs none",
          name);
    }
    fail("the adapter has {}, which is not among this model's adapter inputs, such as {} and {}",
         name, slots[0].a_input, slots[0].b_input);
  }
}

}  // namespace

NamedTensors read_adapter_file(const std::filesystem::path& path) {
  const MappedFile file(path);
  NamedTensors tensors;
  size_t copied = 0;
  for (const Parameter* parameter : *verified_root(file).parameters()) {
    // With shared bytes, a small file could fill any amount of memory.
    copied += size_t{parameter->name()->size()} + parameter->data()->size() +
              parameter->shape()->size() * sizeof(int64_t);
    if (copied > file.bytes().size()) fail("{} has parameters that overlap", path.string());
    const std::string name = parameter->name()->str();
    try {
      if (!tensors.emplace(name, copy_of(*parameter)).second) fail("it is there twice");
    } catch (const Error& error) {
      fail("{} has a damaged parameter {}: {}", path.string(), name, error.what());
    }
  }
  return tensors;
}

std::vector<LowRank> fill_slots(const NamedTensors& inputs, std::span<const AdapterSlot> slots,
                                const Shape& shape) {
  check_names(inputs, slots);
  std::vector<LowRank> updates;
  for (const AdapterSlot& slot : slots) {
    const bool has_a = inputs.contains(slot.a_input);
    if (has_a != inputs.contains(slot.b_input)) {
      fail("the adapter has only one of {} and {}, and needs both or neither", slot.a_input,
           slot.b_input);
    }
    if (has_a) {
      updates.push_back(fill(slot, *inputs.at(slot.a_input), *inputs.at(slot.b_input), shape));
    }
  }
  return updates;
}

}  // namespace tokenmill
