#include "formats/token_roles.h"

#include <simdjson.h>

#include <map>
#include <string>

#include "base/error.h"
#include "base/files.h"
#include "base/log.h"
#include "formats/folder.h"
#include "formats/json_value.h"

namespace tokenmill {
namespace {

constexpr size_t kMaxTokenizerBytes = size_t{256} << 20;

std::map<std::string, int32_t> read_added_tokens(const std::filesystem::path& file) {
  const simdjson::padded_string text(read_text_file(file, kMaxTokenizerBytes));
  std::map<std::string, int32_t> ids;
  try {
    simdjson::ondemand::parser parser;
    simdjson::ondemand::document document = parser.iterate(text);
    for (simdjson::ondemand::object token : document["added_tokens"]) {
      const int64_t id = token["id"];
      const std::string_view content = token["content"];
      ids.emplace(content, static_cast<int32_t>(id));
    }
  } catch (const simdjson::simdjson_error& error) {
    fail("cannot read the added tokens of {}: {}", file.string(), error.what());
  }
  return ids;
}

TokenRoles match_roles(const JsonValue& settings, const std::map<std::string, int32_t>& ids) {
  const auto id_of = [&](std::initializer_list<std::string> spellings) -> std::optional<int32_t> {
    for (const std::string& spelling : spellings) {
      if (const auto found = ids.find(spelling); found != ids.end()) return found->second;
    }
    return std::nullopt;
  };
  const auto named = [&](std::string_view role) -> std::optional<int32_t> {
    const auto token = settings.find(role);
    if (!token) return std::nullopt;
    return id_of({(token->is_object() ? token->at("content") : *token).text()});
  };
  return {.bos = named("bos_token"),
          .eos = named("eos_token"),
          .pad = named("pad_token"),
          .tool_call_begin = id_of({"<tool_call>", "<|tool_call|>"}),
          .tool_call_end = id_of({"</tool_call>", "<|/tool_call|>"}),
          .reasoning_begin = id_of({"<think>"}),
          .reasoning_end = id_of({"</think>"})};
}

}  // namespace

TokenRoles read_token_roles(const std::filesystem::path& folder) {
  const auto settings = find_file(folder, "tokenizer_config.json");
  const auto tokenizer = find_file(folder, "tokenizer.json");
  if (!settings || !tokenizer) return {};
  try {
    return match_roles(JsonValue::from_file(*settings), read_added_tokens(*tokenizer));
  } catch (const Error& error) {
    log::warning(error.what());
    return {};
  }
}

}  // namespace tokenmill
