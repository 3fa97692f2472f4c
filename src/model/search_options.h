#pragma once

#include <cstdint>
#include <string_view>

namespace tokenmill {

inline constexpr int32_t kMaxBeams = 32;

// GenAI's `search` options, with its names and defaults.
struct SearchOptions {
  int32_t max_length = 0;  // counts the prompt; a loaded config has the context length for 0
  int32_t min_length = 0;
  int32_t batch_size = 1;
  int32_t num_beams = 1;
  int32_t num_return_sequences = 1;
  int32_t no_repeat_ngram_size = 0;
  int32_t top_k = 50;
  int32_t random_seed = -1;
  int32_t chunk_size = 0;
  float temperature = 1;
  float top_p = 0;
  float repetition_penalty = 1;
  float length_penalty = 1;
  float diversity_penalty = 0;
  float blank_penalty = 0;
  bool do_sample = false;
  bool early_stopping = true;
  bool past_present_share_buffer = false;

  static bool has_option(std::string_view name);

  // These fail on an unknown name, the wrong kind, and a number that an integer option cannot
  // hold. Ranges are checked when a generator is made.
  void set_number(std::string_view name, double value);
  void set_bool(std::string_view name, bool value);
  double get_number(std::string_view name) const;
  bool get_bool(std::string_view name) const;
};

}  // namespace tokenmill
