#include "engine/conversation.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "decode/stop_matcher.h"
#include "engine/row_sampler.h"
#include "text/stream_decoder.h"

namespace tokenmill {

struct Conversation::Turn {
  SearchOptions search;
  RowSampler sampler;
  uint64_t max_generated_tokens;
  StopMatcher stops;
  std::optional<StreamDecoder> decoder = std::nullopt;  // if there are stop strings
  TurnUsage usage = {};
  size_t best_count = 0;  // that the step under way was asked for
};

size_t Conversation::most_tokens(const Model& model) {
  return std::min<size_t>(model.config().search.max_length,
                          model.scheduler().limits().max_positions);
}

Conversation::Conversation(const std::shared_ptr<const Model>& model, uint64_t max_tokens)
    : max_tokens_(max_tokens > 0 ? max_tokens : most_tokens(*model)),
      batch_(model, 1, 1, 0),
      sampler_({.random_seed = model->config().search.random_seed}, model->config().vocab_size) {
  const SearchOptions& search = model->config().search;
  if (max_tokens_ > most_tokens(*model)) {
    fail("max_session_tokens is {}, and should be at most the config's max_length, {}", max_tokens,
         most_tokens(*model));
  }
  if (search.min_length > 0) {
    fail("the config's min_length is {}, and a request takes min_generated_tokens instead",
         search.min_length);
  }
  if (search.num_beams != 1) {
    fail("the config's num_beams is {}, and a request cannot search with beams", search.num_beams);
  }
}

Conversation::~Conversation() = default;

uint64_t Conversation::begin_turn(std::span<const int32_t> tokens, const TurnOptions& options) {
  const Model& model = batch_.model();
  const size_t length = batch_.length() + tokens.size();
  if (tokens.empty()) fail("a turn needs at least one token");
  check_token_ids(tokens, {}, model.config().vocab_size);
  const uint64_t least = std::max<uint64_t>(options.min_generated_tokens, 1);
  if (length > max_tokens_ || least > max_tokens_ - length) {
    fail("{} tokens after the {} already there leave no room for {} more in max_session_tokens, {}",
         tokens.size(), batch_.length(), least, max_tokens_);
  }
  SearchOptions search = options.laid_over(model.config().search);
  if (options.min_generated_tokens > 0) search.min_length = static_cast<int32_t>(length + least);

  auto turn =
      std::make_unique<Turn>(search, RowSampler(search, model.config().vocab_size),
                             options.max_generated_tokens, StopMatcher(options.stop_strings));
  turn->usage.prompt_tokens = tokens.size();
  turn->sampler.sampler.follow(sampler_.random());
  if (options.seed) turn->sampler.sampler.seed(*options.seed);
  if (options.guidance)
    turn->sampler.guides.push_back(model.grammars().make_guide(*options.guidance));
  if (!options.stop_strings.empty()) turn->decoder.emplace(model.tokenizer().get());

  std::map<uint64_t, size_t> start = {{turns_begun_ + 1, batch_.length()}};
  const EncodedPrompt prompt{.tokens = {tokens.begin(), tokens.end()}};
  batch_.append({&prompt, 1});
  turn_starts_.merge(start);
  turn_ = std::move(turn);
  return ++turns_begun_;
}

void Conversation::rewind_to_start_of(uint64_t turn_id) {
  const auto start = turn_starts_.find(turn_id);
  if (start == turn_starts_.end()) fail("the request has no turn {} to rewind to", turn_id);
  batch_.rewind(start->second);
  turn_starts_.erase(start, turn_starts_.end());
}

Scheduler::Request Conversation::next_request() {
  turn_->best_count = turn_->sampler.best_count(batch_, turn_->search);
  return batch_.requests(turn_->best_count)[0];
}

std::optional<TurnEvent> Conversation::advance() {
  Turn& turn = *turn_;
  TurnUsage& usage = turn.usage;
  usage.cached_prompt_tokens =
      std::min(usage.cached_prompt_tokens + sequence().found(), usage.prompt_tokens);
  if (sequence().due_tokens() > 0) return std::nullopt;
  batch_.note_run(batch_.length() - 1, SIZE_MAX, turn.best_count);
  int32_t token = 0;
  turn.sampler.sample(batch_, turn.search, {&token, 1});
  if (std::ranges::count(batch_.model().config().eos_token_ids, token) > 0) {
    return finish(FinishReason::kEos);
  }
  const auto match =
      turn.decoder ? turn.stops.feed(turn.decoder->decode(token, true)) : std::nullopt;
  batch_.push({&token, 1});  // last, so that a token which is kept is reported
  ++usage.generated_tokens;

  TurnEvent event{turns_begun_};
  if (match) {
    event = finish(FinishReason::kStopString);
    event.stop_string_index = match->index;
  } else if (usage.generated_tokens == turn.max_generated_tokens) {
    event = finish(FinishReason::kMaxGeneratedTokens);
  } else if (batch_.length() == max_tokens_) {
    event = finish(FinishReason::kMaxSessionTokens);
  }
  event.token = token;
  return event;
}

TurnEvent Conversation::finish(FinishReason reason) {
  const std::unique_ptr<Turn> turn = std::move(turn_);
  sampler_.follow(turn->sampler.sampler.random());
  return {.turn_id = turns_begun_, .finish_reason = reason, .usage = turn->usage};
}

}  // namespace tokenmill
