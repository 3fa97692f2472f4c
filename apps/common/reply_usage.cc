#include "common/reply_usage.h"

namespace tokenmill {

ReplyUsage usage_of(const Tokenmill::Chat& chat) {
  const auto count = [&](const char* name) { return static_cast<int64_t>(chat.GetUsage(name)); };
  // The first token comes from the prompt's step, and an end token takes a step.
  const bool has_end_token = chat.GetStopReason() == Tokenmill::StopReason::End;
  const double steps = chat.GetUsage("generated_tokens") - (has_end_token ? 0 : 1);
  return {.prompt_tokens = count("prompt_tokens"),
          .cached_tokens = count("cached_tokens"),
          .generated_tokens = count("generated_tokens"),
          .reasoning_tokens = count("reasoning_tokens"),
          .dropped_messages = count("dropped_messages"),
          .prompt_seconds = chat.GetUsage("prompt_seconds"),
          .seconds_per_step = steps > 0 ? chat.GetUsage("generation_seconds") / steps : 0};
}

}  // namespace tokenmill
