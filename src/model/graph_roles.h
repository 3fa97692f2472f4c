#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace tokenmill {

// What a graph's input or output is for, such as "past_key_names" in layer 3.
struct Role {
  std::string_view name;
  size_t layer = 0;
};

// `roles` is a config's inputs or outputs, in whose graph names %d stands for a layer.
std::optional<Role> find_role(const std::map<std::string, std::string>& roles,
                              std::string_view graph_name);

// A name such as "present.%d.key", for one layer.
std::string name_for_layer(std::string pattern, size_t layer);

}  // namespace tokenmill
