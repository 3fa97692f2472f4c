#include "cli/hub/name.h"

#include <algorithm>
#include <ranges>

namespace tokenmill::cli {
namespace {

// The cache spells the slash as "--", so the hub allows that in no name.
bool is_name_part(std::string_view part) {
  constexpr std::string_view kAllowed =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.";
  return part.find_first_not_of(kAllowed) == std::string_view::npos && !part.starts_with('.') &&
         part.find("--") == std::string_view::npos;
}

}  // namespace

std::optional<HubName> HubName::parse(std::string_view text) {
  if (text.ends_with('/')) text.remove_suffix(1);
  const size_t slash = text.find('/');
  if (slash == std::string_view::npos || !is_plain_path(text)) return std::nullopt;
  const std::string_view repository = text.substr(0, text.find('/', slash + 1));
  if (!is_name_part(repository.substr(0, slash)) || !is_name_part(repository.substr(slash + 1))) {
    return std::nullopt;
  }
  HubName name{.repository = std::string(repository), .prefix = ""};
  if (text != repository) name.prefix = std::string(text.substr(repository.size() + 1)) + '/';
  return name;
}

std::string HubName::text() const {
  std::string whole = repository + '/' + prefix;
  whole.pop_back();
  return whole;
}

bool is_plain_path(std::string_view path) {
  const auto is_special = [](unsigned char c) { return c < ' ' || c == 0x7F || c == '\\'; };
  if (path.empty() || std::ranges::any_of(path, is_special)) return false;
  return std::ranges::none_of(std::views::split(path, '/'), [](const auto& range) {
    const std::string_view part(range.begin(), range.end());
    return part.empty() || part == "." || part == "..";
  });
}

bool is_hash(std::string_view text, size_t digits) {
  return text.size() == digits &&
         text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

}  // namespace tokenmill::cli
