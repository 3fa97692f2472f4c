#pragma once

#include <tokenmill.h>

#include <cstdint>

namespace tokenmill {

// What a reply took.
struct ReplyUsage {
  int64_t prompt_tokens = 0;
  int64_t cached_tokens = 0;
  int64_t generated_tokens = 0;
  int64_t reasoning_tokens = 0;
  int64_t dropped_messages = 0;
  double prompt_seconds = 0;
  double seconds_per_step = 0;  // after the prompt's; 0 if there was none
};

// Of its latest reply.
ReplyUsage usage_of(const Tokenmill::Chat& chat);

}  // namespace tokenmill
