#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tokenmill {

// A value in a JSON document that knows its place, so that asking for the wrong type fails with the
// file, the key path and the value. It keeps the document alive.
class JsonValue {
 public:
  static JsonValue from_file(const std::filesystem::path& path);
  static JsonValue from_text(std::string_view text, std::string source);

  bool is_boolean() const;
  bool is_text() const;
  bool is_array() const;
  bool is_object() const;

  bool boolean() const;
  int32_t integer() const;
  int32_t integer_from(int32_t minimum) const;
  size_t size() const;
  double number() const;
  const std::string& text() const;
  std::vector<int32_t> integers() const;  // one, or an array of them
  std::vector<JsonValue> elements() const;
  std::vector<std::pair<std::string, JsonValue>> members() const;

  // A member of an object. Null counts as absent, as it does in transformers.
  std::optional<JsonValue> find(std::string_view key) const;
  JsonValue at(std::string_view key) const;
  bool has_key(std::string_view key) const;  // even if its value is null

  const std::string& source() const;
  std::string place() const;     // such as "config.json: model.vocab_size"
  std::string describe() const;  // such as "config.json: model.vocab_size is -1"
  [[noreturn]] void reject(std::string_view expected) const;

 private:
  struct Document;

  explicit JsonValue(std::shared_ptr<const Document> document);
  JsonValue child(const nlohmann::json& json, std::string path) const;
  std::string path_to(std::string_view key) const;

  std::shared_ptr<const Document> document_;
  const nlohmann::json* json_;
  std::string path_;
};

}  // namespace tokenmill
