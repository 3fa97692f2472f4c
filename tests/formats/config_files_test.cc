#include "formats/config_files.h"

#include <gtest/gtest.h>

#include "base/files.h"
#include "base/log.h"
#include "support/expect_error.h"
#include "support/temporary_folder.h"

namespace tokenmill {
namespace {

using Ids = std::vector<int32_t>;

class ConfigFiles : public testing::Test {
 protected:
  Config load(std::string_view file, std::string_view text) {
    folder.write(file, text);
    return load_config(folder.path().string());
  }

  // `model` is more members of that object, each after a comma.
  Config load_genai(const std::string& model = "") {
    return load("genai_config.json",
                R"({"model": {"type": "llama", "context_length": 64)" + model + "}}");
  }

  TemporaryFolder folder;
};

TEST_F(ConfigFiles, ReadsAGenAiConfigSavedOnWindows) {
  const Config config = load("genai_config.json",
                             "\xEF\xBB\xBF\r\n"
                             R"({
    "model": {"type": "phi3", "vocab_size": 100, "context_length": 64, "tokenizer_dir": "words",
      "bos_token_id": 1, "eos_token_id": [7, 8], "pad_token_id": 3, "eot_token_id": 9,
      "decoder": {"filename": "mod\u00e8le.onnx", "hidden_size": 32, "head_size": 16,
        "num_attention_heads": 4, "num_key_value_heads": 2, "num_hidden_layers": 5,
        "inputs": {"past_key_names": "k%d"}, "outputs": {"logits": "scores"},
        "session_options": {"log_id": "x", "intra_op_num_threads": 6, "tokenmill.kv": "fp32",
          "provider_options": [{"CUDA": {"device_id": "1", "device_filtering_options": {}}}]}}},
    "search": {"do_sample": true, "top_k": 1, "top_p": 0.5, "max_length": 20.0}})");
  const DecoderConfig& decoder = config.decoder;
  EXPECT_EQ(config.format, ModelFormat::kGenAi);
  EXPECT_EQ(config.folder, folder.path());
  EXPECT_EQ(config.type + config.tokenizer_dir + decoder.filename, "phi3wordsmodèle.onnx");
  EXPECT_EQ((Ids{config.vocab_size, config.context_length, config.bos_token_id, config.pad_token_id,
                 decoder.hidden_size, decoder.head_size, decoder.num_attention_heads,
                 decoder.num_key_value_heads, decoder.num_hidden_layers}),
            (Ids{100, 64, 1, 3, 32, 16, 4, 2, 5}));
  EXPECT_EQ(config.eos_token_ids, (Ids{7, 8}));
  EXPECT_EQ(config.eot_token_id, 9);
  EXPECT_FALSE(config.bot_token_id);
  EXPECT_EQ(decoder.inputs.at("past_key_names"), "k%d");
  EXPECT_EQ(decoder.inputs.at("past_value_names"), "past_key_values.%d.value");
  EXPECT_EQ(decoder.outputs.at("logits"), "scores");
  const SessionOptions& session = decoder.session_options;
  EXPECT_EQ(session.intra_op_num_threads, 6);
  EXPECT_EQ(session.entries, (decltype(session.entries){{"tokenmill.kv", "fp32"}}));
  ASSERT_EQ(session.providers.size(), 1);
  EXPECT_EQ(session.providers[0].name, "cuda");
  EXPECT_TRUE(session.providers[0].enabled);
  EXPECT_EQ(session.providers[0].options.at("device_id"), "1");
  EXPECT_TRUE(config.search.do_sample);
  EXPECT_EQ(config.search.top_p, 0.5);
  EXPECT_EQ(config.search.max_length, 20);
}

TEST_F(ConfigFiles, FillsInTheEosIdAndMaxLength) {
  const Config config = load_genai(R"(, "pad_token_id": [5, 6])");
  EXPECT_EQ(config.pad_token_id, 5);
  EXPECT_EQ(config.eos_token_ids, Ids{5});
  EXPECT_EQ(config.search.max_length, 64);
}

TEST_F(ConfigFiles, WarnsOfUnknownKeysButNotOfOldOnes) {
  const auto log_file = folder.path() / "log";
  log::set_string("filename", log_file.string());
  log::set_bool("enabled", true);
  const Config config = load_genai(R"(, "prompt_templates": {"user": "{Content}"}, "decoder": {
      "novelty": 1, "inputs": {"seqlens_k": "s", "total_seq_len": "t"},
      "session_options": {"use_env_allocators": true, "config_entries": {"a": "b"}}})");
  log::set_bool("enabled", false);
  log::set_string("filename", "");
  const std::string text = read_text_file(log_file, 4096);
  EXPECT_NE(text.find("model.decoder.novelty is an unknown key"), std::string::npos) << text;
  EXPECT_EQ(text.find("unknown"), text.rfind("unknown")) << text;
  EXPECT_EQ(config.decoder.session_options.entries.at("a"), "b");
}

TEST_F(ConfigFiles, NamesTheFileKeyAndValueAtFault) {
  const std::pair<const char*, const char*> cases[] = {
      {"", "genai_config.json is empty"},
      {R"({"model": )", "genai_config.json is not valid JSON"},
      {"[]", "genai_config.json is [], and should be an object"},
      {"{}", "genai_config.json: model is missing"},
      {R"({"model": {"type": "llama"}})", "model.context_length is missing"},
      {R"({"model": {"type": "alpaca"}})", R"(model.type is "alpaca", which is an unknown)"},
      {R"({"model": {"context_length": 0}})", "model.context_length is 0, and should be 1 or more"},
      {R"({"model": {"vocab_size": "9"}})", R"(genai_config.json: model.vocab_size is "9")"},
      {R"({"model": {"vocab_size": 4294967297}})", "is 4294967297, and should be a 32-bit"},
      {R"({"model": {"eos_token_id": [1, null]}})", "model.eos_token_id[1] is null"},
      {R"({"model": {"decoder": {"filename": "../x"}}})", R"("../x" leaves)"},
      {R"({"model": {"tokenizer_dir": "/x"}})", R"("/x" leaves)"},
      {R"({"search": {"top_k": 1.5}})", "genai_config.json: search.top_k is 1.5"},
      {R"({"search": {"do_sample": 1}})", "genai_config.json: search.do_sample is 1"},
  };
  for (const auto& [text, message] : cases) {
    EXPECT_TRUE(fails_with(message, [&] { load("genai_config.json", text); })) << text;
  }
}

TEST_F(ConfigFiles, AnOverlayMergesAsInGenAi) {
  Config config = load_genai(R"(, "eos_token_id": 2, "decoder": {"filename": "a"})");
  overlay_config(config, R"({"search": {"top_k": 3}, "model": {"context_length": 32,
      "eos_token_id": [4], "decoder": {"session_options": {"provider_options": [{"cuda": {}}]}}}})");
  EXPECT_EQ(config.eos_token_ids, (Ids{2, 4}));
  EXPECT_EQ(config.decoder.filename, "a");
  EXPECT_EQ(config.search.top_k, 3);
  EXPECT_EQ(config.search.max_length, 64);
  EXPECT_FALSE(config.decoder.session_options.providers.at(0).enabled);

  overlay_config(config, R"({"model": {"eos_token_id": 9}, "search": {"max_length": 0}})");
  EXPECT_EQ(config.eos_token_ids, Ids{9});
  EXPECT_EQ(config.search.max_length, 32);
}

TEST_F(ConfigFiles, AFailedOverlayChangesNothing) {
  Config config = load_genai();
  const std::pair<std::string, const char*> cases[] = {
      {R"("vocab": 1)", "the overlay: model.vocab is an unknown key"},
      {R"("vocab_size": null)", "the overlay: model.vocab_size is null"},
      {R"("decoder": {"inputs": {"ids": "x"}})", "inputs.ids is an unknown key"},
      {R"("decoder": {"session_options": {"threads": 2}})", "threads is an unknown key"},
      {R"("decoder": {"session_options": {"tokenmill.kv": 16}})", "16, and should be a string"},
      {R"("decoder": {"session_options": {"log_id": 1}})", "log_id is 1"},
      {R"("tokenizer_dir": "..")", "leaves"},
  };
  for (const auto& [member, message] : cases) {
    const std::string json = R"({"model": {"bos_token_id": 7, )" + member + "}}";
    EXPECT_TRUE(fails_with(message, [&] { overlay_config(config, json); })) << json;
    EXPECT_EQ(config.bos_token_id, 0);
  }
}

TEST_F(ConfigFiles, GenAiConfigWinsEvenWhenItIsABrokenLink) {
  EXPECT_TRUE(fails_with("neither genai_config.json nor config.json", [&] { load("other", ""); }));
  EXPECT_EQ(load("config.json", R"({"model_type": "bert"})").format, ModelFormat::kCheckpoint);
  EXPECT_EQ(load_genai().format, ModelFormat::kGenAi);
  std::filesystem::remove(folder.path() / "genai_config.json");
  std::filesystem::create_symlink("gone", folder.path() / "genai_config.json");
  EXPECT_TRUE(fails_with("genai_config.json: No such file", [&] { load("other", ""); }));
}

TEST_F(ConfigFiles, ACheckpointGetsWhatTheBuilderWouldWrite) {
  Config config = load("config.json", R"({"model_type": "llama", "hidden_size": 32,
      "num_attention_heads": 4, "head_dim": null, "max_position_embeddings": 99,
      "eos_token_id": 5, "pad_token_id": null})");
  EXPECT_EQ((Ids{config.decoder.head_size, config.decoder.num_key_value_heads,
                 config.search.max_length, config.search.top_k, config.pad_token_id}),
            (Ids{8, 4, 99, 50, 5}));
  EXPECT_EQ(config.search.top_p, 1);

  config = load("generation_config.json", R"({"eos_token_id": [6, 7], "do_sample": true,
      "temperature": 0.5, "top_k": 20, "top_p": 0.75, "max_length": 20})");
  EXPECT_EQ(config.eos_token_ids, (Ids{6, 7}));
  EXPECT_EQ((Ids{config.pad_token_id, config.search.top_k, config.search.max_length}),
            (Ids{6, 20, 99}));
  EXPECT_TRUE(config.search.do_sample);
  EXPECT_EQ(config.search.temperature, 0.5);
  EXPECT_EQ(config.search.top_p, 0.75);
}

TEST_F(ConfigFiles, ACheckpointAlsoStopsAtItsTokenizersEos) {
  folder.write("config.json", R"({"model_type": "llama", "eos_token_id": 5})");
  folder.write("tokenizer_config.json",
               R"({"eos_token": {"content": "<end>"}, "pad_token": "<p>"})");
  const Config config = load("tokenizer.json", R"({"version": "1.0", "added_tokens": [
      {"id": 8, "content": "<p>"}, {"content": "<end>", "id": 9}]})");
  EXPECT_EQ(config.eos_token_ids, (Ids{9, 5}));
  EXPECT_EQ(config.pad_token_id, 8);
  EXPECT_EQ(load("tokenizer.json", "{}").eos_token_ids, Ids{5});
  EXPECT_TRUE(fails_with("tokenizer.json is not", [&] { load("tokenizer.json", R"({"add)"); }));
}

}  // namespace
}  // namespace tokenmill
