#include "capi/tiny_model.h"

#include <random>
#include <string>

#include "support/temporary_folder.h"

namespace tiny {
namespace {

constexpr size_t kWidth = 64;  // of every side of every tensor, the vocabulary's included
static_assert(kWidth == kVocabSize);

std::string safetensors() {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  std::string header;
  std::vector<float> values;
  const auto add = [&](const std::string& name, bool is_norm) {
    const size_t start = values.size();
    for (size_t i = 0; i < (is_norm ? kWidth : kWidth * kWidth); ++i) {
      const float noise = static_cast<float>(random() % 1024) / 2048 - 0.25F;
      values.push_back(is_norm ? 1 + noise : noise);
    }
    header += header.empty() ? "{\"" : ", \"";
    header += name + R"(.weight": {"dtype": "F32", "shape": )" + (is_norm ? "[64]" : "[64, 64]");
    header += R"(, "data_offsets": [)" + std::to_string(start * sizeof(float)) + ", ";
    header += std::to_string(values.size() * sizeof(float)) + "]}";
  };
  add("model.embed_tokens", false);
  add("model.norm", true);
  add("lm_head", false);
  for (const std::string layer : {"model.layers.0.", "model.layers.1.", "model.layers.2."}) {
    for (const char* name : {"input", "post_attention"}) add(layer + name + "_layernorm", true);
    for (const char* name : {"self_attn.q", "self_attn.k", "self_attn.v", "self_attn.o", "mlp.gate",
                             "mlp.up", "mlp.down"}) {
      add(layer + name + "_proj", false);
    }
  }
  header += "}";
  const uint64_t length = header.size();
  return std::string(reinterpret_cast<const char*>(&length), sizeof length) + header +
         std::string(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float));
}

struct Checkpoint : tokenmill::TemporaryFolder {
  Checkpoint() {
    write("model.safetensors", safetensors());
    write("config.json", R"({
      "model_type": "llama", "vocab_size": 64, "hidden_size": 64, "intermediate_size": 64,
      "num_hidden_layers": 3, "num_attention_heads": 2, "max_position_embeddings": 8192,
      "bos_token_id": 1, "eos_token_id": 3, "pad_token_id": 3})");
    write("tokenizer.json", R"({
      "model": {"type": "BPE", "vocab": {"a": 0, "b": 1, "ab": 2, "<end>": 3}, "merges": ["a b"]},
      "decoder": {"type": "ByteLevel"},
      "added_tokens": [{"id": 3, "content": "<end>", "special": true, "normalized": false,
                        "single_word": false, "lstrip": false, "rstrip": false}]})");
  }
};

}  // namespace

const char* folder() {
  static const Checkpoint checkpoint;
  return checkpoint.path().c_str();
}

std::unique_ptr<OgaGeneratorParams> params_for(const OgaModel& model, int length) {
  auto params = OgaGeneratorParams::Create(model);
  params->SetSearchOption("min_length", length);
  params->SetSearchOption("max_length", length);
  return params;
}

Tokens sequence_of(const OgaGenerator& generator) {
  const int32_t* tokens = generator.GetSequenceData(0);
  return {tokens, tokens + generator.GetSequenceCount(0)};
}

Tokens complete(OgaGenerator& generator, const Tokens& prompt) {
  generator.AppendTokens(prompt.data(), prompt.size());
  while (!generator.IsDone()) generator.GenerateNextToken();
  return sequence_of(generator);
}

Tokens complete(const OgaModel& model, const Tokens& prompt, int length) {
  return complete(*OgaGenerator::Create(model, *params_for(model, length)), prompt);
}

}  // namespace tiny
