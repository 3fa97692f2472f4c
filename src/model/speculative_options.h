#pragma once

#include <cstdint>
#include <string_view>

namespace tokenmill {

// GenAI's `speculative` options, with its names and defaults.
struct SpeculativeOptions {
  static constexpr int32_t kLimit = 16;  // of each number

  int32_t max_draft_tokens = 4;
  int32_t ngram_size = 0;  // 0 for no prompt lookup; else one more than the tokens that must match
  int32_t min_adaptive_k = 0;         // the least that a draft's length may fall to
  bool ngram_chained_lookup = false;  // whether a draft that reaches the text's end repeats itself
  bool cooldown = false;              // whether drafting pauses after several useless drafts

  static bool has_option(std::string_view name);

  // These fail on an unknown name, the wrong kind, and a number out of range.
  void set_number(std::string_view name, double value);
  void set_bool(std::string_view name, bool value);
  double get_number(std::string_view name) const;
  bool get_bool(std::string_view name) const;
};

}  // namespace tokenmill
