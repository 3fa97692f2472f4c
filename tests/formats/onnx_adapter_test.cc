#include <flatbuffers/flatbuffers.h>
#include <gtest/gtest.h>

#include "formats/adapters.h"
#include "support/expect_error.h"
#include "support/temporary_folder.h"

namespace tokenmill {
namespace {

using Floats = std::vector<float>;
using Lengths = std::vector<int64_t>;

struct Parameter {
  std::string name;
  Lengths shape;
  ElementType type = ElementType::kFloat32;
  Floats values;
};

// `repeats` lists each parameter that many times, with the same bytes.
std::string serialise(const std::vector<Parameter>& parameters, int32_t version = 1,
                      size_t repeats = 1) {
  flatbuffers::FlatBufferBuilder builder;
  std::vector<flatbuffers::Offset<void>> tables;
  for (const Parameter& parameter : parameters) {
    const auto data =
        builder.CreateVector(reinterpret_cast<const uint8_t*>(parameter.values.data()),
                             parameter.values.size() * sizeof(float));
    const auto name = builder.CreateString(parameter.name);
    const auto shape = builder.CreateVector(parameter.shape);
    const auto start = builder.StartTable();
    builder.AddOffset(4, name);
    builder.AddOffset(6, shape);
    builder.AddElement<int32_t>(8, static_cast<int32_t>(parameter.type));
    builder.AddOffset(10, data);
    tables.insert(tables.end(), repeats, builder.EndTable(start));
  }
  const auto list = builder.CreateVector(tables);
  const auto start = builder.StartTable();
  builder.AddElement<int32_t>(4, version);
  builder.AddOffset(10, list);
  builder.Finish(flatbuffers::Offset<void>(builder.EndTable(start)), "TORT");
  return {reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize()};
}

Floats values_of(const MatrixPtr& matrix) {
  Floats values(matrix->rows() * matrix->columns());
  matrix->read_floats(0, matrix->rows(), values.data());
  return values;
}

class OnnxAdapter : public testing::Test {
 protected:
  NamedTensors read(const std::string& contents) {
    folder.write("lora.onnx_adapter", contents);
    return read_adapter_file(folder.path() / "lora.onnx_adapter");
  }

  std::vector<LowRank> fill(const std::vector<Parameter>& parameters) {
    return fill_slots(read(serialise(parameters)), slots, {.vocab_size = 4, .hidden_size = 3});
  }

  TemporaryFolder folder;
  std::vector<AdapterSlot> slots = {{{0, LinearRole::kHead, 0, 3}, "other_a", "other_b", {}},
                                    {{0, LinearRole::kHead, 3, 1}, "a", "b", {}}};
  Parameter a{"a", {3, 2}, ElementType::kFloat32, {1, 2, 3, 4, 5, 6}};
  Parameter b{"b", {2, 1}, ElementType::kFloat32, {7, 8}};
};

TEST_F(OnnxAdapter, APairFillsItsSlotTransposed) {
  // The bytes of this float are the fp16 values 1 and 2.
  b = {"b", {2, 1}, ElementType::kFloat16, {std::bit_cast<float>(0x40003C00)}};
  const std::vector<LowRank> updates = fill({a, b});
  ASSERT_EQ(updates.size(), 1U);
  EXPECT_EQ(updates[0].site, slots[1].site);
  EXPECT_EQ(updates[0].a->rows(), 2U);
  EXPECT_EQ(values_of(updates[0].a), (Floats{1, 3, 5, 2, 4, 6}));
  EXPECT_EQ(values_of(updates[0].b), (Floats{1, 2}));
}

TEST_F(OnnxAdapter, RankZeroIsAnEmptyUpdate) {
  const auto updates = fill({{"a", {3, 0}, a.type, {}}, {"b", {0, 1}, b.type, {}}});
  ASSERT_EQ(updates.size(), 1U);
  EXPECT_EQ(updates[0].a->rows(), 0U);
  EXPECT_EQ(updates[0].b->columns(), 0U);
}

TEST_F(OnnxAdapter, NamesWhatDoesNotFit) {
  const std::pair<std::vector<Parameter>, const char*> cases[] = {
      {{a}, "only one of a and b"},
      {{a, b, {"c", b.shape, b.type, b.values}}, "has c, which is not among"},
      {{{"a", {2, 3}, a.type, a.values}, b}, "[2, 3], and this model needs [3, rank]"},
      {{{"a", {}, a.type, {1}}, b}, "a has the shape []"},
      {{a, {"b", {1, 2}, b.type, b.values}}, "of rank 2 this model needs [2, 1]"},
      {{a, {"b", b.shape, ElementType::kInt32, b.values}}, "b holds int32 values"},
      {{a, a}, "a: it is there twice"},
      {{{"a", {1 << 30, 1 << 30}, a.type, a.values}}, "a: it has 24 bytes for"},
      {{{"a", {-3, -2}, a.type, a.values}}, "negative"},
      {{{"a", a.shape, ElementType::kString, a.values}}, "element type string"},
  };
  for (const auto& [parameters, message] : cases) {
    EXPECT_TRUE(fails_with(message, [&] { fill(parameters); }));
  }
  slots.clear();
  EXPECT_TRUE(fails_with("load the adapter's PEFT folder", [&] { fill({a, b}); }));
}

TEST_F(OnnxAdapter, ChecksTheFileBeforeTrustingIt) {
  const std::string whole = serialise({a, b});
  for (size_t size = 0; size < whole.size(); ++size) {
    EXPECT_TRUE(fails_with("is cut off", [&] { read(whole.substr(0, size)); })) << size;
  }
  EXPECT_TRUE(fails_with("format version 2", [&] { read(serialise({a, b}, 2)); }));
  const Parameter large{"a", {500}, a.type, Floats(500)};
  EXPECT_TRUE(fails_with("overlap", [&] { read(serialise({large}, 1, 2)); }));
}

}  // namespace
}  // namespace tokenmill
