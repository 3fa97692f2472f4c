#include "tasks/transcription_tokens.h"

#include <filesystem>
#include <ranges>
#include <string_view>

#include "base/error.h"
#include "engine/shared_tokenizer.h"
#include "formats/json_value.h"

namespace tokenmill {
namespace {

// The English models keep GPT-2's vocabulary, which has this end token.
constexpr int32_t kEnglishEndToken = 50256;

// What begins a caption that is not speech: a speaker's name, a noise or a song.
constexpr std::string_view kSymbols =
    R"~(" # ( ) * + / : ; < = > @ [ \ ] ^ _ ` { | } ~ 「 」 『 』 << >> <<< >>> -- --- -( -[ (' (" )~"
    "(( )) ((( ))) [[ ]] {{ }} ♪♪ ♪♪♪";
constexpr std::string_view kMusicSigns = "♩ ♪ ♫ ♬ ♭ ♮ ♯";

// The published models' lists follow from their vocabularies, and GenAI's folders leave them out.
std::vector<int32_t> non_speech_tokens(const Tokenizer& tokenizer) {
  std::vector<int32_t> tokens;
  const auto add = [&](const std::string& text, bool even_a_part) {
    const std::vector<int32_t> encoded = tokenizer.encode(text, false);
    if (encoded.size() == 1 || (even_a_part && !encoded.empty())) tokens.push_back(encoded[0]);
  };
  for (const std::string_view list : {kSymbols, kMusicSigns}) {
    for (const auto word : std::views::split(list, ' ')) {
      const std::string symbol(word.begin(), word.end());
      for (const char* space : {"", " "}) add(space + symbol, list == kMusicSigns);
    }
  }
  for (const char* only_inside_words : {" -", " '"}) add(only_inside_words, true);
  return tokens;
}

}  // namespace

TranscriptionTokens::TranscriptionTokens(const Config& config, const Tokenizer& tokenizer) {
  // Each is looked for after the one before it, and leaves room for a timestamp.
  int32_t previous = -1;
  const auto next = [&](std::string_view spelling) {
    const int32_t id = tokenizer.token_id(spelling).value_or(-1);
    if (id <= previous || id >= config.vocab_size - 1) {
      fail("{} does not have {} where Whisper has it", tokenizer_file(config).string(), spelling);
    }
    return previous = id;
  };
  rules.end_token = next("<|endoftext|>");
  start = next("<|startoftranscript|>");
  next("<|en|>");
  translate = next("<|translate|>");
  transcribe = next("<|transcribe|>");
  earlier_text = next("<|startofprev|>");
  no_speech = next(tokenizer.token_id("<|nospeech|>") ? "<|nospeech|>" : "<|nocaptions|>");
  rules.first_timestamp = next("<|notimestamps|>") + 1;

  const std::filesystem::path file = config.folder / "generation_config.json";
  const JsonValue generation =
      std::filesystem::exists(file) ? JsonValue::from_file(file) : JsonValue::from_text("{}", "");
  const auto multilingual = generation.find("is_multilingual");
  if (multilingual ? multilingual->boolean() : rules.end_token != kEnglishEndToken) {
    for (int32_t id = first_language(); id < translate; ++id) {
      std::string& code = languages.emplace_back(tokenizer.decode({&id, 1}, false));
      std::erase_if(code, [](char c) { return c == '<' || c == '|' || c == '>'; });
    }
  } else {
    languages = {"en"};
  }
  if (const auto latest = generation.find("max_initial_timestamp_index")) {
    rules.max_initial_timestamp = latest->integer_from(0);
  }
  const auto listed = generation.find("suppress_tokens");
  rules.suppressed = listed ? listed->integers() : non_speech_tokens(tokenizer);
  for (const int32_t token : rules.suppressed) {
    if (token >= 0 && token < config.vocab_size) continue;
    fail("{}: the token {} that it suppresses is outside the vocabulary of {}",
         (listed ? file : tokenizer_file(config)).string(), token, config.vocab_size);
  }
}

}  // namespace tokenmill
