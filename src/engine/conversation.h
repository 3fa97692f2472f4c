#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>

#include "decode/sampler.h"
#include "engine/batch.h"
#include "engine/turn.h"

namespace tokenmill {

// The tokens of one of the Engine's requests, and its turn under way.
class Conversation {
 public:
  // `max_tokens` is for all turns together, and 0 means the config's max_length.
  Conversation(const std::shared_ptr<const Model>& model, uint64_t max_tokens);
  ~Conversation();

  static size_t most_tokens(const Model& model);

  // Gives the turn's id. A call that fails changes nothing.
  uint64_t begin_turn(std::span<const int32_t> tokens, const TurnOptions& options);
  void rewind_to_start_of(uint64_t turn_id);
  // 0 between turns.
  uint64_t running_turn() const { return turn_ ? turns_begun_ : 0; }

  // What the turn needs of the next step.
  Scheduler::Request next_request();
  // After that step. Nothing while the prompt has further to go.
  std::optional<TurnEvent> advance();
  TurnEvent finish(FinishReason reason);

  Sequence& sequence() { return batch_.rows()[0].context; }

 private:
  struct Turn;

  size_t max_tokens_;
  Batch batch_;
  Sampler sampler_;  // as the latest turn left it
  std::unique_ptr<Turn> turn_;
  uint64_t turns_begun_ = 0;
  std::map<uint64_t, size_t> turn_starts_;
};

}  // namespace tokenmill
