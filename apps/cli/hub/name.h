#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace tokenmill::cli {

// "org/model" or "org/model/sub/folder".
struct HubName {
  std::string repository;  // "org/model"
  std::string prefix;      // of the paths in the subfolder: "sub/folder/", or empty

  static std::optional<HubName> parse(std::string_view text);
  std::string text() const;
};

// Whether a path stays inside the folder that it is joined to, and is safe to print.
bool is_plain_path(std::string_view path);

// Whether `text` is a hash of that many lower-case hexadecimal digits.
bool is_hash(std::string_view text, size_t digits);

inline constexpr size_t kSha1Digits = 40;
inline constexpr size_t kSha256Digits = 64;

}  // namespace tokenmill::cli
