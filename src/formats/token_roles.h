#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace tokenmill {

struct TokenRoles {
  std::optional<int32_t> bos, eos, pad;
  std::optional<int32_t> tool_call_begin, tool_call_end, reasoning_begin, reasoning_end;
};

// The ids of the added tokens that tokenizer_config.json names, and of the markers that GenAI's
// builder knows, found without loading the vocabulary. None if either file is missing.
TokenRoles read_token_roles(const std::filesystem::path& folder);

}  // namespace tokenmill
