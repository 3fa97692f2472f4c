#pragma once

#include <cstddef>
#include <random>
#include <string>
#include <string_view>
#include <vector>

// Changes that leave JSON or protobuf well-formed. libFuzzer's own would seldom get past the syntax
// to the code that trusts a value.
namespace tokenmill::fuzz {

struct Chance {
  size_t below(size_t count) { return random() % count; }
  bool one_in(size_t count) { return below(count) == 0; }
  const auto& pick(const auto& among) { return among[below(std::size(among))]; }

  std::mt19937 random;
  const std::vector<std::string>& words;  // of the target's dictionary
};

// libFuzzer's own change.
std::string mutate_bytes(std::string_view bytes);

// These take any bytes.
std::string mutate_json(std::string_view text, Chance& chance);
std::string mutate_protobuf(std::string_view message, Chance& chance);

}  // namespace tokenmill::fuzz
