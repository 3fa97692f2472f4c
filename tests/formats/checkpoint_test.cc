#include "formats/checkpoint.h"

#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <map>
#include <numbers>

#include "formats/config_files.h"
#include "support/expect_error.h"
#include "support/temporary_folder.h"

namespace tokenmill {
namespace {

using Floats = std::vector<float>;
using Members = std::map<std::string, std::string>;  // of a JSON object

std::string to_json(const Members& members) {
  std::string text;
  for (const auto& [key, value] : members) {
    text += formatted(R"({}"{}": {})", text.empty() ? "" : ", ", key, value);
  }
  return "{" + text + "}";
}

// Its values count up from `first`. Those in these tests are exact in every type.
struct Tensor {
  std::vector<size_t> shape;
  float first = 0;
};
using Tensors = std::map<std::string, Tensor>;

std::string safetensors_file(const std::string& header, const std::string& data) {
  const uint64_t length = header.size();
  return std::string(reinterpret_cast<const char*>(&length), sizeof length) + header + data;
}

std::string serialise(const Tensors& tensors, FloatType type = FloatType::kFloat32) {
  constexpr const char* kDtypes[] = {"F32", "F16", "BF16"};
  Members header = {{"__metadata__", R"({"format": "pt"})"}};
  std::string data;
  for (const auto& [name, tensor] : tensors) {
    const bool flat = tensor.shape.size() == 1;
    Floats values(tensor.shape[0] * (flat ? 1 : tensor.shape[1]));
    for (size_t i = 0; i < values.size(); ++i) values[i] = tensor.first + static_cast<float>(i);
    const size_t start = data.size();
    data.resize(start + values.size() * size_of(type));
    narrow(type, values.data(), values.size(), reinterpret_cast<std::byte*>(&data[start]));
    header[name] = formatted(R"({{"dtype": "{}", "shape": [{}{}], "data_offsets": [{}, {}]}})",
                             kDtypes[static_cast<int>(type)], tensor.shape[0],
                             flat ? "" : formatted(", {}", tensor.shape[1]), start, data.size());
  }
  return safetensors_file(to_json(header), data);
}

Floats row_of(const MatrixPtr& matrix, size_t row) {
  Floats values(matrix->columns());
  matrix->read_floats(row, 1, values.data());
  return values;
}

class Checkpoint : public testing::Test {
 protected:
  Transformer open(CheckpointWeights weights = CheckpointWeights::kOriginal) {
    folder.write("config.json", to_json(config));
    return read_checkpoint(load_config(folder.path().string()), weights);
  }

  Transformer save_and_open(CheckpointWeights weights = CheckpointWeights::kOriginal) {
    folder.write("model.safetensors", serialise(tensors));
    return open(weights);
  }

  testing::AssertionResult fails_on(std::string_view file, std::string_view contents,
                                    std::string_view message) {
    folder.write(file, contents);
    return fails_with(message, [&] { open(); });
  }

  void expect_unsupported(std::string_view message) {
    EXPECT_THROW(save_and_open(), Unsupported) << message;
    EXPECT_TRUE(fails_with(message, [&] { open(); }));
  }

  // Each frequency is in radians a position.
  void expect_rotation(const std::vector<double>& frequencies) {
    const RotaryTables rotary = save_and_open().rotaries[0].tables;
    ASSERT_EQ(rotary.cos->columns(), frequencies.size());
    for (size_t pair = 0; pair < frequencies.size(); ++pair) {
      EXPECT_NEAR(row_of(rotary.cos, 9)[pair], std::cos(9 * frequencies[pair]), 1e-6) << pair;
      EXPECT_NEAR(row_of(rotary.sin, 9)[pair], std::sin(9 * frequencies[pair]), 1e-6) << pair;
    }
  }

  TemporaryFolder folder;
  Members config = {{"architectures", R"(["LlamaForCausalLM"])"},
                    {"model_type", R"("llama")"},
                    {"vocab_size", "5"},
                    {"hidden_size", "2"},
                    {"intermediate_size", "3"},
                    {"num_hidden_layers", "1"},
                    {"num_attention_heads", "2"},
                    {"num_key_value_heads", "1"},
                    {"head_dim", "8"},
                    {"rms_norm_eps", "0.25"},
                    {"max_position_embeddings", "2000000000"},
                    {"rope_scaling", "null"}};
  Tensors tensors = {{"model.embed_tokens.weight", {{5, 2}, 10}},
                     {"model.layers.0.input_layernorm.weight", {{2}, 20}},
                     {"model.layers.0.self_attn.q_proj.weight", {{16, 2}, 30}},
                     {"model.layers.0.self_attn.k_proj.weight", {{8, 2}, 40}},
                     {"model.layers.0.self_attn.v_proj.weight", {{8, 2}, 50}},
                     {"model.layers.0.self_attn.o_proj.weight", {{2, 16}, 60}},
                     {"model.layers.0.post_attention_layernorm.weight", {{2}, 70}},
                     {"model.layers.0.mlp.gate_proj.weight", {{3, 2}, 80}},
                     {"model.layers.0.mlp.up_proj.weight", {{3, 2}, 90}},
                     {"model.layers.0.mlp.down_proj.weight", {{2, 3}, 100}},
                     {"model.norm.weight", {{2}, 110}},
                     {"lm_head.weight", {{5, 2}, 120}}};
};

TEST_F(Checkpoint, EachTensorLandsInItsPlaceInEachType) {
  for (const auto type : {FloatType::kFloat32, FloatType::kFloat16, FloatType::kBFloat16}) {
    folder.write("model.safetensors", serialise(tensors, type));
    const Transformer model = open();
    const Layer& layer = model.layers.at(0);
    const MatrixPtr qkv = layer.qkv.weight;
    EXPECT_EQ(qkv->form(), WeightForm{.type = type});
    EXPECT_EQ(row_of(model.embedding, 4), (Floats{18, 19}));
    EXPECT_EQ((Floats{layer.attention_norm.weight[0], row_of(qkv, 0)[0], row_of(qkv, 16)[0],
                      row_of(qkv, 24)[0], row_of(layer.attention_output.weight, 0)[0],
                      layer.feed_forward_norm->weight[0], row_of(layer.gate_up.weight, 0)[0],
                      row_of(layer.gate_up.weight, 3)[0], row_of(layer.down.weight, 0)[0],
                      model.final_norm.weight[0], row_of(model.head.weight, 0)[0]}),
              (Floats{20, 30, 40, 50, 60, 70, 80, 90, 100, 110, 120}));
    EXPECT_EQ(layer.attention_norm.epsilon, 0.25);
    EXPECT_FLOAT_EQ(model.attention_scale, 1 / std::sqrt(8.0F));
  }
}

TEST_F(Checkpoint, QuantisesAllButTheEmbedding) {
  config["tie_word_embeddings"] = "true";
  tensors.erase("lm_head.weight");
  for (const auto& [weights, bits] :
       {std::pair{CheckpointWeights::kInt8, 8}, std::pair{CheckpointWeights::kInt4, 4}}) {
    const Transformer model = save_and_open(weights);
    const Layer& layer = model.layers.at(0);
    for (const Linear& part :
         {layer.qkv, layer.attention_output, layer.gate_up, layer.down, model.head}) {
      EXPECT_EQ(part.weight->form(), (WeightForm{bits, FloatType::kBFloat16, 32, false, true}));
    }
    EXPECT_FALSE(model.embedding->form().quantised());
    EXPECT_NEAR(row_of(model.head.weight, 0)[1], 11, 0.05);
  }
}

TEST_F(Checkpoint, ATiedPairMayBeStoredTwiceOrUnderEitherName) {
  config["tie_word_embeddings"] = "true";
  EXPECT_EQ(row_of(save_and_open().head.weight, 0)[0], 120);
  tensors.erase("model.embed_tokens.weight");
  EXPECT_EQ(row_of(save_and_open().embedding, 0)[0], 120);
  config["tie_word_embeddings"] = "false";
  EXPECT_TRUE(fails_with("no tensor model.embed_tokens.weight", [&] { open(); }));
}

TEST_F(Checkpoint, BiasesMustAgreeWithTheConfig) {
  tensors["model.layers.0.mlp.gate_proj.bias"] = {{3}, 1};
  tensors["model.layers.0.mlp.up_proj.bias"] = {{3}, 7};
  tensors["model.layers.0.mlp.down_proj.bias"] = {{2}, 4};
  tensors["model.layers.0.self_attn.rotary_emb.inv_freq"] = {{4}};
  expect_unsupported("has a tensor model.layers.0.mlp.down_proj.bias");
  config["mlp_bias"] = "true";
  EXPECT_EQ(open().layers[0].gate_up.bias, (Floats{1, 2, 3, 7, 8, 9}));
  config["attention_bias"] = "true";
  EXPECT_TRUE(fails_with("no tensor model.layers.0.self_attn.q_proj.bias", [&] { open(); }));
}

TEST_F(Checkpoint, RotatesByDefaultWithATheta10000) { expect_rotation({1, 0.1, 0.01, 0.001}); }

TEST_F(Checkpoint, ReadsRotaryParametersInBothSpellings) {
  config["rope_parameters"] = R"({"rope_type": "linear", "factor": 2, "rope_theta": 16})";
  expect_rotation({1.0 / 2, 1.0 / 4, 1.0 / 8, 1.0 / 16});
  config.erase("rope_parameters");
  config["rope_theta"] = "81";
  config["rope_scaling"] = R"({"type": "linear", "factor": 3})";
  expect_rotation({1.0 / 3, 1.0 / 9, 1.0 / 27, 1.0 / 81});
}

TEST_F(Checkpoint, Llama3ScalingKeepsBlendsAndSlows) {
  config["rope_scaling"] = R"({"rope_type": "llama3", "factor": 8, "low_freq_factor": 1,
      "high_freq_factor": 4, "original_max_position_embeddings": 128})";
  // Over 128 positions the four pairs make 20, 2, 0.2 and 0.02 turns.
  const double blend = (128 * 0.1 / (2 * std::numbers::pi) - 1) / (4 - 1);
  expect_rotation({1, 0.1 * (blend + (1 - blend) / 8), 0.01 / 8, 0.001 / 8});
}

TEST_F(Checkpoint, AWindowCountsWhereTheFamilyHasOneAndTheContextOutgrowsIt) {
  config["architectures"] = R"(["MistralForCausalLM"])";
  config["model_type"] = R"("mistral")";
  EXPECT_EQ(save_and_open().layers[0].window, 4096U);
  config["max_position_embeddings"] = "4096";
  EXPECT_EQ(open().layers[0].window, 0U);
  config["sliding_window"] = "0";
  EXPECT_TRUE(fails_with("sliding_window is 0", [&] { open(); }));
  config["layer_types"] = R"(["full_attention"])";
  EXPECT_EQ(open().layers[0].window, 0U);
  config["layer_types"] = "[]";
  EXPECT_TRUE(fails_with("one for each layer", [&] { open(); }));
  config["layer_types"] = R"(["conv"])";
  expect_unsupported(R"(layer_types[0] is "conv")");
}

TEST_F(Checkpoint, RefusesWhatWouldChangeTheForwardPass) {
  const std::array<const char*, 3> cases[] = {
      {"architectures", R"(["LlamaModel"])", R"("LlamaModel" (llama); the checkpoints that open)"},
      {"model_type", R"("olmo2")", "(olmo2); the checkpoints that open directly are Llama"},
      {"quantization_config", R"({"quant_method": "awq"})", R"(quant_method is "awq")"},
      {"quantization_config", R"({"bits": 4})", "use the unquantised checkpoint"},
      {"hidden_act", R"("relu")", R"(hidden_act is "relu"; the supported activations are silu)"},
      {"use_bidirectional_attention", "true", "attention must be causal"},
      {"is_causal", "false", "is_causal is false"},
      {"sliding_window", "16", "sliding_window is 16"},
      {"per_layer_config", R"({"0": {}})", "per_layer_config is"},
      {"partial_rotary_factor", "0.5", "partial_rotary_factor is 0.5"},
      {"rope_scaling", R"({"type": "dynamic"})", R"("dynamic"; the supported rotary types are)"},
      {"rope_parameters", R"({"full_attention": {}})", "share one rotary embedding"},
  };
  const Members sound = config;
  for (const auto& [key, value, message] : cases) {
    config = sound;
    config[key] = value;
    expect_unsupported(message);
  }
}

TEST_F(Checkpoint, NamesAConfigValueThatCannotBeRight) {
  const std::array<const char*, 3> cases[] = {
      {"vocab_size", "null", "config.json: vocab_size is missing"},
      {"num_attention_heads", "0", "config.json: num_attention_heads is 0"},
      {"num_hidden_layers", "2000000000", "no tensor model.layers.1."},
      {"head_dim", "2000000000", "[16, 2], and by the config should have [4000000000, 2]"},
      {"rope_theta", "-1", "rope_theta is -1"},
      {"rope_scaling", R"({"type": "linear"})", "rope_scaling.factor is missing"},
      {"rope_scaling", R"({"type": "su", "short_factor": [1]})", "[1], and should be 4 numbers"},
      {"rms_norm_eps", "-1", "epsilon of -1"},
  };
  const Members sound = config;
  for (const auto& [key, value, message] : cases) {
    config = sound;
    config[key] = value;
    EXPECT_TRUE(fails_on("model.safetensors", serialise(tensors), message)) << key;
  }
}

TEST_F(Checkpoint, ReadsShardsAndNamesOneThatIsDamaged) {
  EXPECT_TRUE(fails_on("pytorch_model.bin", "", "neither model.safetensors nor"));
  Members shards = {{"lm_head.weight", R"("head")"}};
  const std::string head = serialise({*tensors.find("lm_head.weight")});
  tensors.erase("lm_head.weight");
  for (const auto& [name, tensor] : tensors) shards[name] = R"("body")";
  const auto index = [&] { return to_json({{"weight_map", to_json(shards)}}); };
  folder.write("body", serialise(tensors));
  EXPECT_TRUE(
      fails_on("model.safetensors.index.json", index(), "the shard head, which is missing"));
  EXPECT_TRUE(fails_on("head", "", "head is empty"));
  for (size_t size = 1; size < head.size(); ++size) {
    EXPECT_TRUE(fails_on("head", head.substr(0, size), "head is cut off")) << size;
  }
  EXPECT_TRUE(fails_on("head", serialise(tensors), "is in both"));
  folder.write("head", head);
  EXPECT_EQ(row_of(open().head.weight, 1), (Floats{122, 123}));
  shards["lm_head.weight"] = R"("../head")";
  EXPECT_TRUE(fails_on("model.safetensors.index.json", index(), "leaves"));
}

TEST_F(Checkpoint, ChecksTheHeaderBeforeTrustingIt) {
  const auto entry = [](const char* dtype, const char* offsets) {
    return formatted(R"({{"dtype": "{}", "shape": [5, 2], "data_offsets": {}}})", dtype, offsets);
  };
  const std::pair<std::string, const char*> cases[] = {
      {entry("F32", "[8, 4]"), "data_offsets is [8,4], and should be a start and an end"},
      {entry("F32", "[0]"), "a start and an end"},
      {entry("F32", "[-40, 0]"), "data_offsets[0] is -40"},
      {entry("F32", "[0, 18446744073709551615]"), "ends at byte 18446744073709551615"},
      {entry("F32", "[0, 36]"), "36 bytes for a matrix of 5 x 2 fp32 values, the tensor lm_head"},
      {entry("F8_E4M3", "[0, 10]"), "lm_head.weight holds F8_E4M3 values"},
      {entry("F32", "[0, 40]") + R"(, "other": )" + entry("F32", "[39, 40]"), "overlap at byte 39"},
      {"", "model.safetensors is not valid JSON"},
  };
  for (const auto& [value, message] : cases) {
    const auto file = safetensors_file(to_json({{"lm_head.weight", value}}), std::string(40, 0));
    EXPECT_TRUE(fails_on("model.safetensors", file, message)) << value;
  }
}

}  // namespace
}  // namespace tokenmill
