#include "engine/model_tokenizer.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <optional>
#include <utility>

#include "base/error.h"
#include "base/files.h"
#include "base/json_document.h"
#include "base/team.h"
#include "engine/shared_tokenizer.h"
#include "formats/config_files.h"
#include "formats/folder.h"
#include "formats/hub_cache.h"
#include "formats/token_roles.h"

namespace tokenmill {
namespace {

struct Marker {
  std::string_view key;
  std::optional<int32_t> Config::* id;
};

// In the order of MarkerToken.
constexpr auto kMarkers = std::to_array<Marker>({
    {"bot_token_id", &Config::bot_token_id},
    {"eot_token_id", &Config::eot_token_id},
    {"bor_token_id", &Config::bor_token_id},
    {"eor_token_id", &Config::eor_token_id},
});

// What GenAI assumes of these model types when the config does not say.
struct AssumedId {
  std::string_view model_type;
  MarkerToken marker;
  int32_t id;
};

constexpr auto kAssumedIds = std::to_array<AssumedId>({
    {"phi3", MarkerToken::kToolCallBegin, 200025},
    {"phi3", MarkerToken::kToolCallEnd, 200026},
    {"qwen2", MarkerToken::kToolCallBegin, 151657},
    {"qwen2", MarkerToken::kToolCallEnd, 151658},
    {"qwen3", MarkerToken::kToolCallBegin, 151657},
    {"qwen3", MarkerToken::kToolCallEnd, 151658},
    {"qwen3", MarkerToken::kReasoningBegin, 151667},
    {"qwen3", MarkerToken::kReasoningEnd, 151668},
});

// As in GenAI, any other text is true.
bool parse_flag(std::string_view text) { return text != "false" && text != "False" && text != "0"; }

// Fewer bytes or ids than this take under a millisecond, less than waiting for a model's turn on
// the pool to end.
constexpr size_t kMinSharedWork = 16384;

Team team_for(const Config& config, size_t rows, size_t work) {
  if (work < kMinSharedWork) return Team(1);
  return Team(std::min({config.decoder.session_options.threads(), rows, Team::kMaxSize}));
}

}  // namespace

Config load_tokenizer_config(std::string_view folder_or_hub_name) {
  Config config;
  config.folder = std::filesystem::absolute(find_model_folder(folder_or_hub_name));
  const auto has = [&](std::string_view name) {
    return find_file(config.folder, name).has_value();
  };
  if (has("genai_config.json") || has("config.json") || !has("tokenizer.json")) {
    return load_config(folder_or_hub_name);
  }
  const TokenRoles roles = read_token_roles(config.folder);
  config.bos_token_id = roles.bos.value_or(-1);
  config.pad_token_id = roles.pad.value_or(roles.eos.value_or(0));
  if (roles.eos) config.eos_token_ids = {*roles.eos};
  config.bot_token_id = roles.tool_call_begin;
  config.eot_token_id = roles.tool_call_end;
  config.bor_token_id = roles.reasoning_begin;
  config.eor_token_id = roles.reasoning_end;
  return config;
}

ModelTokenizer::ModelTokenizer(Config config, std::shared_ptr<const Tokenizer> tokenizer)
    : config_(std::move(config)),
      tokenizer_(tokenizer ? std::move(tokenizer)
                           : std::make_shared<Tokenizer>(tokenizer_file(config_))),
      chat_template_(tokenizer_folder(config_)),
      options_(std::make_shared<Options>()) {}

std::shared_ptr<const ModelTokenizer::Options> ModelTokenizer::options() const {
  const std::scoped_lock lock(options_mutex_);
  return options_;
}

void ModelTokenizer::update_options(std::span<const Option> changes) {
  const std::scoped_lock lock(options_mutex_);
  auto updated = std::make_shared<Options>(*options_);
  for (const auto& [key, value] : changes) {
    if (key == "add_special_tokens") {
      updated->add_special_tokens = parse_flag(value);
    } else if (key == "skip_special_tokens") {
      updated->skip_special_tokens = parse_flag(value);
    } else if (key == "chat_template_kwargs") {
      const JsonDocument document(value, key);
      const Json& kwargs = document.root();
      if (!kwargs.is_object()) fail("{} must be a JSON object, not {}", key, kwargs.type_name());
      updated->chat_template_kwargs = value;
    } else {
      fail(
          "unknown tokenizer option \"{}\"; the options are add_special_tokens, "
          "skip_special_tokens and chat_template_kwargs",
          key);
    }
  }
  options_ = std::move(updated);
}

std::vector<int32_t> ModelTokenizer::encode(std::string_view text) const {
  return tokenizer_->encode(text, options()->add_special_tokens);
}

std::string ModelTokenizer::decode(std::span<const int32_t> tokens) const {
  return tokenizer_->decode(tokens, options()->skip_special_tokens);
}

Tensor ModelTokenizer::encode_batch(std::span<const std::string_view> texts) const {
  if (texts.empty()) fail("a batch needs at least one text to encode");
  const bool add_special_tokens = options()->add_special_tokens;
  size_t bytes = 0;
  for (const std::string_view text : texts) bytes += text.size();
  std::vector<std::vector<int32_t>> rows(texts.size());
  team_for(config_, rows.size(), bytes).for_each(rows.size(), [&](size_t row, size_t) {
    try {
      rows[row] = tokenizer_->encode(texts[row], add_special_tokens);
    } catch (const Error& error) {
      fail("text {} of the batch: {}", row, error.what());
    }
  });
  size_t longest = 0;
  for (const std::vector<int32_t>& row : rows) longest = std::max(longest, row.size());
  Tensor batch(ElementType::kInt32, {std::ssize(rows), static_cast<int64_t>(longest)});
  const std::span<int32_t> tokens = batch.int32s();
  std::ranges::fill(tokens, config_.pad_token_id);
  for (size_t row = 0; row < rows.size(); ++row) {
    std::ranges::copy(rows[row], tokens.subspan(row * longest).begin());
  }
  return batch;
}

std::vector<std::string> ModelTokenizer::decode_batch(const Tensor& batch) const {
  const std::span<const int32_t> tokens = batch.int32s();
  const std::vector<int64_t>& shape = batch.shape();
  if (shape.size() != 2) fail("a batch to decode needs 2 dimensions, not {}", shape.size());
  std::vector<std::string> texts(shape[0]);
  const bool skip_special_tokens = options()->skip_special_tokens;
  team_for(config_, texts.size(), tokens.size()).for_each(texts.size(), [&](size_t row, size_t) {
    texts[row] = tokenizer_->decode(tokens.subspan(row * shape[1], shape[1]), skip_special_tokens);
  });
  return texts;
}

std::string ModelTokenizer::apply_chat_template(ChatRequest request) const {
  const std::shared_ptr<const Options> current = options();
  request.variables_json = current->chat_template_kwargs;
  return chat_template_.render(request);
}

int32_t ModelTokenizer::token_id(std::string_view spelling) const {
  return tokenizer_->token_id(spelling).value_or(-1);
}

int32_t ModelTokenizer::token_id(MarkerToken marker) const {
  const auto& [key, member] = kMarkers[static_cast<size_t>(marker)];
  if (const std::optional<int32_t>& id = config_.*member) return *id;
  for (const AssumedId& assumed : kAssumedIds) {
    if (assumed.model_type == config_.type && assumed.marker == marker) return assumed.id;
  }
  fail("the config of {} has no {}", config_.folder.string(), key);
}

ModelTokenizer::Stream::Stream(std::shared_ptr<const ModelTokenizer> tokenizer)
    : tokenizer_(std::move(tokenizer)), decoder_(tokenizer_->tokenizer_) {}

const std::string& ModelTokenizer::Stream::decode(int32_t token) {
  return decoder_.decode(token, tokenizer_->options()->skip_special_tokens);
}

}  // namespace tokenmill
