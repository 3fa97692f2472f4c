#include "faults/chat_model.h"

#include "capi/tiny_model.h"
#include "support/temporary_folder.h"

namespace faults {
namespace {

std::string vocabulary() {
  std::string members = R"("a": 0, "b": 1, "ab": 2, "<end>": 3, "\"": 4, "Ġ": 5, "Ã": 6, "©": 7)";
  int id = 8;
  for (const char letter :
       std::string_view("cdefghijklmnopqrstuvwxyz0123456789ABCDEFGHIJKL{}[]:,.-<>")) {
    members += std::string(", \"") + letter + "\": " + std::to_string(id++);
  }
  return members;
}

struct Checkpoint : tokenmill::TemporaryFolder {
  Checkpoint() {
    for (const char* name : {"config.json", "model.safetensors"}) {
      std::filesystem::copy(std::filesystem::path(tiny::folder()) / name, path());
    }
    write("generation_config.json",
          R"({"temperature": 0.75, "top_p": 0.875, "eos_token_id": [3]})");
    write("tokenizer.json", R"({
      "model": {"type": "BPE", "merges": ["a b"], "vocab": {)" +
                                vocabulary() + R"(}},
      "normalizer": {"type": "NFC"},
      "pre_tokenizer": {"type": "Sequence", "pretokenizers": [
        {"type": "Split", "pattern": {"Regex": "\\d{1,2}"}, "behavior": "Isolated", "invert": false},
        {"type": "ByteLevel", "add_prefix_space": false}]},
      "decoder": {"type": "ByteLevel"},
      "added_tokens": [{"id": 3, "content": "<end>", "special": true, "normalized": false,
                        "single_word": false, "lstrip": false, "rstrip": false}]})");
    write("tokenizer_config.json", R"({"eos_token": "<end>", "chat_template":
      "{% for m in messages %}{{ m.role }}: {{ m.content | trim }}<end>{% endfor %}assistant:"})");
  }
};

}  // namespace

const char* chat_folder() {
  static const Checkpoint checkpoint;
  return checkpoint.path().c_str();
}

std::unique_ptr<OgaModel> load_model(const std::string& entries) {
  const auto config = OgaConfig::Create(chat_folder());
  config->Overlay((R"({"model": {"decoder": {"session_options": {"intra_op_num_threads": 2)" +
                   (entries.empty() ? "" : ", " + entries) + "}}}}")
                      .c_str());
  return OgaModel::Create(*config);
}

std::vector<int32_t> prompt_of(size_t length) {
  std::vector<int32_t> tokens(length);
  for (size_t i = 0; i < length; ++i) tokens[i] = static_cast<int32_t>(8 + i * i % 23);
  return tokens;
}

std::string spelled(std::span<const int32_t> tokens) {
  std::string text;
  for (const int32_t token : tokens) text += std::to_string(token) + ' ';
  return text;
}

}  // namespace faults
