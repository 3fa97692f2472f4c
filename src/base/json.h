#pragma once

#include <cstddef>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <string_view>

namespace tokenmill {

using Json = nlohmann::json;

inline constexpr size_t kMaxJsonBytes = size_t{64} << 20;
inline constexpr int kMaxJsonDepth = 128;

// `source` names the text in errors: a file's path, or something like "the overlay".
Json parse_json(std::string_view text, std::string_view source);

// Its message, less its number and the input that it quotes, which may be long and not be UTF-8.
std::string_view reason_of(const Json::exception& error);

}  // namespace tokenmill
