#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <limits>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "formats/genai_names.h"
#include "formats/onnx/graph.h"
#include "formats/onnx/signature.h"
#include "formats/onnx/weights.h"
#include "support/expect_error.h"
#include "support/temporary_folder.h"

namespace tokenmill::onnx {
namespace {

using namespace std::string_literals;

std::string varint(uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}

// Protobuf fields. The numbers given to these are those of onnx.proto.
std::string number(uint64_t field, int64_t value) { return varint(field << 3) + varint(value); }
std::string nested(uint64_t field, const std::string& bytes) {
  return varint(field << 3 | 2) + varint(bytes.size()) + bytes;
}

template <class T>
std::string bytes_of(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

// A graph of y = Neg(w), where w is an fp32 tensor with the given further fields.
std::string model_with(const std::string& tensor_fields, const std::string& graph_fields = "") {
  const std::string node = nested(1, "w") + nested(2, "y") + nested(4, "Neg");
  const std::string tensor = nested(8, "w") + number(2, 1) + tensor_fields;
  return nested(7,
                nested(1, node) + nested(5, tensor) + nested(12, nested(1, "y")) + graph_fields) +
         nested(8, number(2, 22));
}

std::string two_floats_in(const std::string& file, const std::string& offset,
                          const std::string& length = "8") {
  const auto entry = [](const char* key, const std::string& value) {
    return nested(13, nested(1, key) + nested(2, value));
  };
  return number(1, 2) + entry("location", file) + entry("offset", offset) +
         entry("length", length) + number(14, 1);
}

class OnnxFiles : public testing::Test {
 protected:
  Graph read(const std::string& model) {
    folder.write("model.onnx", model);
    return read_graph(open_file(folder.path(), "model.onnx", {}), {});
  }

  testing::AssertionResult reading_fails(std::string_view message, const std::string& model) {
    return fails_with(message, [&] { read(model); });
  }

  // At an odd address, as inline tensors may be.
  template <class T>
  FileBytes map(const std::vector<T>& values) {
    const auto file = std::make_shared<MappedFile>(
        folder.write(std::to_string(files_mapped++), "?" + bytes_of(values)));
    return {file, file->bytes().subspan(1)};
  }

  TemporaryFolder folder;
  int files_mapped = 0;
  const std::string two_floats = bytes_of<float>({1.5F, -2});
  const std::string inline_floats = number(1, 2) + nested(9, two_floats);
};

TEST_F(OnnxFiles, EachWayOfStoringFloatsGivesTheSameTensor) {
  folder.write("weights/data", "abc" + two_floats);
  const std::string packed = nested(1, varint(2)) + nested(4, two_floats);
  for (const std::string& fields : {inline_floats, packed, two_floats_in("weights/data", "3")}) {
    const Graph graph = read(model_with(fields));
    const Tensor& tensor = graph.initializers.at("w");
    EXPECT_EQ(tensor.dims, Integers{2});
    EXPECT_TRUE(std::ranges::equal(tensor.data.bytes, std::as_bytes(std::span(two_floats))));
  }
}

TEST_F(OnnxFiles, AFileCutAnywhereIsNamed) {
  const std::string model = model_with(inline_floats);
  for (size_t size = 0; size < model.size(); ++size) {
    EXPECT_TRUE(reading_fails("model.onnx is ", model.substr(0, size))) << size;
  }
}

TEST_F(OnnxFiles, DamageIsNamed) {
  folder.write("data", "abc" + two_floats);
  folder.write("empty", "");
  const std::string largest = std::to_string(std::numeric_limits<uint64_t>::max());
  const std::string huge_dim = number(1, int64_t{1} << 32);
  const std::pair<const char*, std::string> cases[] = {
      {"unknown wire type 6", "version 2"},
      {"a field has the number 0", "\0\0\0\0"s},
      {"longer than 10 bytes", std::string(11, '\xFF')},
      {"field 7 has wire type 0", number(7, 1)},
      {"needs 18446744073709551615 bytes", varint(7 << 3 | 2) + varint(-1)},
      {"has 8 bytes, and fp32 [3] needs 12", model_with(number(1, 3) + nested(9, two_floats))},
      {"has the shape [-2]", model_with(number(1, -2))},
      {"has the shape [4294967296, 4294967296]", model_with(huge_dim + huge_dim + nested(9, ""))},
      {"has 4 bytes, and fp32 [2] needs 8", model_with(two_floats_in("data", "0", "4"))},
      {"data is cut off: it has 11 bytes", model_with(two_floats_in("data", "4"))},
      {"data is cut off", model_with(two_floats_in("data", largest))},
      {"data is cut off", model_with(two_floats_in("data", "3", largest))},
      {"empty is cut off: it has 0 bytes", model_with(two_floats_in("empty", "0"))},
      {"has the offset \"-1\"", model_with(two_floats_in("data", "-1"))},
      {"has the length \"8\\xff\"", model_with(two_floats_in("data", "3", "8\xFF"))},
      {"absent: No such file", model_with(two_floats_in("absent", "0"))},
      {"names none", model_with(number(14, 1))},
      {"leaves the model's folder", model_with(two_floats_in("inner/../../data", "0"))},
      {"leaves the model's folder", model_with(two_floats_in(folder.path() / "data", "0"))},
      {"two tensors are named \"w\"", model_with(inline_floats, nested(5, nested(8, "w")))},
      {"makes \"y\" again", model_with(inline_floats, nested(1, nested(2, "y")))},
      {"nothing makes the value \"z\"", model_with(inline_floats, nested(1, nested(1, "z")))}};
  for (const auto& [message, model] : cases) EXPECT_TRUE(reading_fails(message, model)) << message;
}

TEST_F(OnnxFiles, MillionsOfFieldsAreRefused) {
  const std::string dims = nested(1, std::string(size_t{1} << 21, '\1'));
  EXPECT_TRUE(reading_fails("more than 2097152 fields", model_with(dims)));
}

// A graph whose further node has that subgraph as an attribute.
std::string node_with_subgraph(const std::string& graph_fields) {
  return nested(1, nested(5, nested(1, "branch") + number(20, 5) + nested(6, graph_fields)));
}

TEST_F(OnnxFiles, ASubgraphIsReadIfItOnlyGivesConstants) {
  const auto is_read = [&](const std::string& subgraph) {
    const Graph graph = read(model_with(inline_floats, node_with_subgraph(subgraph)));
    return std::holds_alternative<ConstantGraph>(graph.nodes.at(1).attributes.at(0).value);
  };
  const auto initializer = [&](const char* name) {
    return nested(5, nested(8, name) + number(2, 1) + inline_floats);
  };
  const std::string output = nested(12, nested(1, "a"));
  EXPECT_TRUE(is_read(initializer("a") + output));
  EXPECT_FALSE(is_read(output));
  EXPECT_FALSE(is_read(initializer("a") + initializer("b") + output));
  EXPECT_FALSE(is_read(initializer("a") + initializer("a") + output));
  EXPECT_FALSE(is_read(initializer("a") + nested(11, nested(1, "a")) + output));
  EXPECT_FALSE(is_read(nested(1, nested(1, "w") + nested(2, "a") + nested(4, "Neg")) + output));

  std::string deep = output;
  for (int depth = 0; depth < 5000; ++depth) deep = node_with_subgraph(deep);
  EXPECT_FALSE(is_read(deep));
}

// Such as "a float32 [2, -1]; ".
std::string listed(const decltype(Signature::inputs)& ports) {
  std::string text;
  for (const auto& [name, port] : ports) {
    text += formatted("{} {} {}; ", name, name_of(port.type), describe(port.shape));
  }
  return text;
}

TEST_F(OnnxFiles, ASignatureNeedsNeitherNodesNorWeights) {
  const auto input = [](const char* name, int64_t type, const std::string& dims) {
    return nested(11, nested(1, name) + nested(2, nested(1, number(1, type) + nested(2, dims))));
  };
  const std::string dims = nested(1, nested(2, "batch")) + nested(1, number(1, 4)) + nested(1, "");
  const std::string inputs = input("ids", 7, dims) + input("fp8", 17, "") + input("w", 1, dims);
  const std::string model =
      model_with(two_floats_in("absent", "0"), inputs + nested(1, "no node") + nested(15, ""));
  Config config;
  config.folder = folder.path();
  config.decoder.filename = "model.onnx";
  config.model_data["model.onnx"] = std::as_bytes(std::span(model));
  const Signature signature = read_signature(config);
  EXPECT_EQ(listed(signature.inputs), "fp8 undefined []; ids int64 [-1, 4, -1]; ");
  EXPECT_EQ(listed(signature.outputs), "y undefined []; ");

  config.model_data["model.onnx"] = std::as_bytes(std::span(model)).first(model.size() / 2);
  EXPECT_TRUE(fails_with("model.onnx (in memory) is cut off", [&] { read_signature(config); }));
}

TEST(Signature, ACheckpointHasTheBuildersNames) {
  Config config;
  config.format = ModelFormat::kCheckpoint;
  config.vocab_size = 100;
  config.decoder.num_hidden_layers = 1;
  config.decoder.num_key_value_heads = 2;
  config.decoder.head_size = 16;
  config.decoder.inputs = default_names(kInputRoles);
  config.decoder.outputs = default_names(kOutputRoles);
  config.decoder.outputs["present_key_names"] = "k%d";
  const Signature signature = read_signature(config);
  EXPECT_EQ(listed(signature.inputs),
            "attention_mask int64 [-1, -1]; input_ids int64 [-1, -1]; "
            "past_key_values.0.key float32 [-1, 2, -1, 16]; "
            "past_key_values.0.value float32 [-1, 2, -1, 16]; ");
  EXPECT_EQ(listed(signature.outputs),
            "k0 float32 [-1, 2, -1, 16]; logits float32 [-1, -1, 100]; "
            "present.0.value float32 [-1, 2, -1, 16]; ");

  config.decoder.num_hidden_layers = 1 << 30;
  EXPECT_TRUE(fails_with("1073741824 layers", [&] { read_signature(config); }));
}

TEST_F(OnnxFiles, TransposedRowsAreReadAcrossTileEdges) {
  constexpr size_t kRows = 131;
  constexpr size_t kColumns = 33;
  std::vector<float> stored(kRows * kColumns);
  std::iota(stored.begin(), stored.end(), 0.0F);
  const MatrixPtr matrix = transposed_matrix(map(stored), FloatType::kFloat32, kRows, kColumns);
  for (const auto& [first, count] : {std::pair<size_t, size_t>{0, kRows}, {130, 1}, {3, 65}}) {
    std::vector<float> values(count * kColumns);
    matrix->read_floats(first, count, values.data());
    matrix->release(first, count);
    for (size_t i = 0; i < values.size(); ++i) {
      ASSERT_EQ(values[i], stored[i % kColumns * kRows + first + i / kColumns]) << i;
    }
  }
}

TEST_F(OnnxFiles, EachRowsZeroPointsStartOnAByte) {
  // Two rows of three blocks, the last of which holds 6 values.
  std::vector<uint8_t> codes(48, 0xFF);
  codes.resize(96, 0x97);
  const MatrixPtr matrix = block_matrix(
      {map(codes), map<float>({1, 1, 1, 2, -3, 0.5F}), map<uint8_t>({0x21, 0xF3, 0x54, 0xF6})}, 2,
      70, {.bits = 4, .block_size = 32, .has_zero_points = true});
  std::vector<float> row(70);
  matrix->release(0, 2);
  matrix->read_floats(1, 1, row.data());
  EXPECT_EQ(row[0], (7 - 4) * 2);
  EXPECT_EQ(row[33], (9 - 5) * -3);
  EXPECT_EQ(row[69], (9 - 6) * 0.5F);
}

TEST_F(OnnxFiles, PlainIntegersArePackedAcrossRows) {
  // The signed nibbles 1, -2, 3, -8, 7, 0, -1, 2, 4 as a tensor of 3 x 3.
  const BlockTensors tensors{
      map<uint8_t>({0xE1, 0x83, 0x07, 0x2F, 0x04}), map<float>({1, 10, 100}), {}};
  const auto last_rows = [&](bool transposed) {
    const IntegerLayout layout{.is_signed = true, .transposed = transposed};
    std::vector<float> values(6);
    integer_matrix(tensors, 3, 3, {.bits = 4, .block_size = 16}, layout)
        ->read_floats(1, 2, values.data());
    return values;
  };
  EXPECT_EQ(last_rows(false), (std::vector<float>{-80, 70, 0, -100, 200, 400}));
  EXPECT_EQ(last_rows(true), (std::vector<float>{-20, 70, 20, 300, 0, 400}));
}

TEST_F(OnnxFiles, TransposedIntegersAreReadFromAnyRow) {
  constexpr size_t kRows = 22;
  constexpr size_t kColumns = 19;
  std::vector<uint8_t> bytes(kRows * kColumns);
  for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = i * i / 7;
  const BlockTensors tensors{map(bytes), map(std::vector<float>(kRows, 1)), {}};
  for (const int bits : {4, 8}) {
    const MatrixPtr matrix =
        integer_matrix(tensors, kRows, kColumns, {.bits = bits, .block_size = 32},
                       {.is_signed = false, .transposed = true});
    for (const size_t first : {0, 1, 2}) {
      std::vector<uint8_t> codes((kRows - first) * matrix->code_bytes_per_row());
      std::vector<float> scales(kRows);
      matrix->read_blocks(first, kRows - first, {codes.data(), scales.data(), nullptr});
      const auto at = [&](const std::vector<uint8_t>& packed, size_t index) {
        return packed[index * bits / 8] >> index * bits % 8 & ((1 << bits) - 1);
      };
      for (size_t i = first * kColumns; i < kRows * kColumns; ++i) {
        const size_t row = i / kColumns;
        const size_t column = i % kColumns;
        ASSERT_EQ(at(codes, (row - first) * 32 + column), at(bytes, column * kRows + row)) << i;
      }
    }
  }
}

TEST_F(OnnxFiles, ScalesNarrowOnlyIfTheLastFitsToo) {
  const std::pair<float, FloatType> cases[] = {
      {-0x1.02p-40F, FloatType::kBFloat16}, {0x1.01p0F, FloatType::kFloat16},
      {-0x1.004p-14F, FloatType::kFloat16}, {0x3FFp-24F, FloatType::kFloat16},
      {65504, FloatType::kFloat16},         {0x1.002p0F, FloatType::kFloat32},
      {0x3FFp-25F, FloatType::kFloat32},    {0x1.01p16F, FloatType::kFloat32}};
  for (const auto& [last, type] : cases) {
    std::vector<float> scales(1025, 0.25F);
    scales.back() = last;
    const MatrixPtr matrix =
        block_matrix({map(std::vector<uint8_t>(scales.size() * 16)), map(scales), {}},
                     scales.size(), 32, {.bits = 4, .block_size = 32});
    EXPECT_EQ(matrix->narrowest_scale_type(), type) << last;
  }
}

}  // namespace
}  // namespace tokenmill::onnx
