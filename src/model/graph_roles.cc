#include "model/graph_roles.h"

#include <charconv>

namespace tokenmill {

std::optional<Role> find_role(const std::map<std::string, std::string>& roles,
                              std::string_view graph_name) {
  for (const auto& [role, pattern] : roles) {
    if (pattern == graph_name) return Role{role};
    const size_t at = pattern.find("%d");
    if (at == std::string::npos || !graph_name.starts_with(pattern.substr(0, at))) continue;
    size_t layer = 0;
    const char* end = graph_name.data() + graph_name.size();
    const auto [rest, error] = std::from_chars(graph_name.data() + at, end, layer);
    if (error == std::errc() && std::string_view(rest, end) == pattern.substr(at + 2)) {
      return Role{role, layer};
    }
  }
  return std::nullopt;
}

std::string name_for_layer(std::string pattern, size_t layer) {
  const size_t mark = pattern.find("%d");
  if (mark != std::string::npos) pattern.replace(mark, 2, std::to_string(layer));
  return pattern;
}

}  // namespace tokenmill
