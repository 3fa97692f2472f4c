#include "formats/token_roles.h"

#include <simdjson.h>

#include <map>
#include <new>
#include <string>

#include "base/error.h"
#include "base/files.h"
#include "base/json_document.h"
#include "formats/folder.h"
#include "formats/json_value.h"

namespace tokenmill {
namespace {

// It skips the vocabulary unparsed. The parser that can do so never checks that it got its memory
// for strings, so the other one reads those.
std::map<std::string, int32_t> read_added_tokens(const std::filesystem::path& file) {
  std::string text = read_text_file(file, kMaxJsonBytes);
  const size_t size = text.size();
  text.resize(size + simdjson::SIMDJSON_PADDING);
  std::map<std::string, int32_t> ids;
  try {
    simdjson::ondemand::parser skimmer;
    simdjson::ondemand::document document = skimmer.iterate(text.data(), size, text.size());
    auto tokens = document["added_tokens"];
    if (tokens.error() == simdjson::NO_SUCH_FIELD) return ids;
    const std::string_view list = tokens.raw_json();
    simdjson::dom::parser parser;
    for (const simdjson::dom::element token : parser.parse(list.data(), list.size(), false)) {
      const int64_t id = token["id"];
      const std::string_view content = token["content"];
      ids.emplace(content, static_cast<int32_t>(id));
    }
  } catch (const simdjson::simdjson_error& error) {
    if (error.error() == simdjson::MEMALLOC) throw std::bad_alloc();
    const JsonDocument again(file);  // The slower parser can say what the mistake is, and where.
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
  return match_roles(JsonValue::from_file(*settings), read_added_tokens(*tokenizer));
}

}  // namespace tokenmill
