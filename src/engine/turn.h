#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "decode/guidance.h"
#include "model/search_options.h"

// The plain data of GenAI's Engine. A turn is one reply of a request.
namespace tokenmill {

// What is unset takes the model's default.
struct TurnOptions {
  uint64_t max_generated_tokens = 0;  // 0 for no limit
  uint64_t min_generated_tokens = 0;
  std::optional<bool> do_sample;
  std::optional<float> temperature;
  std::optional<int32_t> top_k;
  std::optional<float> top_p;
  std::optional<float> repetition_penalty;
  std::optional<int32_t> no_repeat_ngram_size;
  std::optional<uint64_t> seed;  // without one, the request's random numbers go on
  std::vector<std::string> stop_strings;
  std::optional<Guidance> guidance;

  // Fails on a value that is out of range, or that would have no effect.
  SearchOptions laid_over(SearchOptions search) const;
};

enum class FinishReason : uint32_t {
  kNone,
  kEos,
  kStopString,
  kMaxGeneratedTokens,
  kMaxSessionTokens,
  kCancelled,
  kFailed,
};

struct TurnUsage {
  uint64_t prompt_tokens = 0;
  uint64_t generated_tokens = 0;
  uint64_t cached_prompt_tokens = 0;
};

// A token, the end of a turn, or both.
struct TurnEvent {
  uint64_t turn_id = 0;
  std::optional<int32_t> token = std::nullopt;
  FinishReason finish_reason = FinishReason::kNone;
  std::optional<size_t> stop_string_index = std::nullopt;
  TurnUsage usage = {};  // zeros until the end
};

}  // namespace tokenmill
