#pragma once

#include <filesystem>
#include <string_view>

#include "base/json.h"

namespace tokenmill {

// Parsed JSON, for the library. Destroying a Json that has members allocates, and so ends the
// process once memory has run out. This takes its value apart first.
class JsonDocument {
 public:
  // `source` names the text in errors.
  JsonDocument(std::string_view text, std::string_view source);
  explicit JsonDocument(const std::filesystem::path& file);
  JsonDocument(JsonDocument&&) noexcept = default;
  JsonDocument& operator=(JsonDocument&&) = delete;
  ~JsonDocument();

  const Json& root() const { return root_; }
  Json release() && { return std::move(root_); }

 private:
  JsonDocument() = default;

  Json root_;
};

}  // namespace tokenmill
