#include "tasks/transcription_window.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "decode/beam_search.h"
#include "decode/sampler.h"
#include "engine/scheduler.h"
#include "model/media_encoder.h"

namespace tokenmill {
namespace {

// Whisper's own test for a window without speech: the model says so, and is unsure of its text.
constexpr float kNoSpeechProbability = 0.6F;
constexpr float kUnsureLogProbability = -1;

// People repeat themselves too, but 30 seconds of them seldom make so many tokens.
constexpr size_t kLoopTokens = 200;
constexpr float kRetryTemperatures[] = {0.2F, 0.4F, 0.6F};

// If the last `least` tokens or more are three or more rounds of a loop, how many tokens there are
// after its first round. All timestamps count as the same.
size_t repeated_tokens(std::span<const int32_t> tokens, size_t least, const TimestampRules& rules) {
  const auto same = [&](int32_t a, int32_t b) {
    return a == b || (rules.is_timestamp(a) && rules.is_timestamp(b));
  };
  for (size_t period = 1; tokens.size() >= least && period <= tokens.size() / 3; ++period) {
    const auto earlier = tokens.rbegin() + period;
    const size_t count =
        std::mismatch(earlier, tokens.rend(), tokens.rbegin(), same).first - earlier;
    if (count >= 2 * period && count + period >= least) return count;
  }
  return 0;
}

}  // namespace

WindowDecoder::WindowDecoder(const Model& model, const TranscriptionTokens& tokens,
                             const std::shared_ptr<const Tensor>& features,
                             const std::atomic<bool>& cancelled)
    : model_(model), tokens_(tokens), cancelled_(cancelled) {
  const auto ids = std::make_shared<Tensor>(ElementType::kInt32, std::vector<int64_t>{1, 1});
  ids->int32s()[0] = tokens.start;
  const NamedTensors inputs{{"audio_features", features}, {"input_ids", ids}};
  memory_ = model.media_encoder()->encode(inputs, cancelled).at(0).memory;
}

std::optional<WindowText> WindowDecoder::decode(TranscriptionRequest& request) {
  // What the model expects after the start token tells both whether there is speech, and in which
  // language. Earlier text would sway the second.
  std::optional<size_t> language = request.language;
  if (!language && !request.earlier_text.empty()) {
    Sequence bare = opening({});
    score(bare);
    language = likeliest_language();
  }
  Sequence prompt = opening(request.earlier_text);
  const std::span<const float> logits = score(prompt);
  const bool in_doubt =
      std::exp(logits[tokens_.no_speech] - log_sum_exp(logits)) > kNoSpeechProbability;
  if (!language) language = likeliest_language();
  if (!tokens_.is_english_only()) {
    prompt.append(std::array{tokens_.first_language() + static_cast<int32_t>(*language),
                             request.translate ? tokens_.translate : tokens_.transcribe});
  }

  WindowText text;
  if (in_doubt) {
    float confidence = 0;
    text = sample(prompt, 0, &confidence);
    if (confidence < kUnsureLogProbability || !text.ended) return std::nullopt;
  }
  if (request.beams > 1) {
    text = search(prompt, request.beams);
  } else if (!in_doubt) {
    text = sample(prompt, 0);
  }
  request.language = language;
  return without_loop(std::move(text), prompt);
}

Sequence WindowDecoder::opening(std::span<const int32_t> earlier_text) const {
  EncodedPrompt prompt{.tokens = {}, .memory = memory_};
  if (!earlier_text.empty()) prompt.tokens.push_back(tokens_.earlier_text);
  prompt.tokens.insert(prompt.tokens.end(), earlier_text.begin(), earlier_text.end());
  prompt.tokens.push_back(tokens_.start);
  Sequence sequence(model_.scheduler());
  sequence.append(prompt);
  return sequence;
}

// A row of logits for each.
std::span<float> WindowDecoder::score(std::span<Sequence* const> sequences) {
  const size_t size = model_.config().vocab_size;
  logits_.resize(sequences.size() * size);
  std::vector<Scheduler::Request> requests;
  for (Sequence* sequence : sequences) {
    requests.push_back({sequence, std::span(logits_).subspan(requests.size() * size, size)});
  }
  model_.scheduler().run(requests, cancelled_);
  return logits_;
}

std::span<float> WindowDecoder::score(Sequence& sequence) { return score({{&sequence}}); }

size_t WindowDecoder::likeliest_language() const {
  const auto logits =
      std::span(logits_).subspan(tokens_.first_language(), tokens_.languages.size());
  return std::ranges::max_element(logits) - logits.begin();
}

bool WindowDecoder::goes_on(const Sequence& sequence, std::span<const int32_t> written) const {
  return sequence.tokens().size() < model_.scheduler().limits().max_positions &&
         repeated_tokens(written, kLoopTokens, tokens_.rules) == 0;
}

// The mean counts the end token.
WindowText WindowDecoder::sample(Sequence sequence, float temperature,
                                 float* mean_log_probability) {
  const SearchOptions options{.random_seed = 0, .temperature = temperature, .do_sample = true};
  Sampler sampler(options, model_.config().vocab_size);
  WindowText text;
  float sum = 0;
  while (goes_on(sequence, text.tokens)) {
    const std::span<float> logits = score(sequence);
    tokens_.rules.apply(text.tokens, logits);
    const int32_t token = sampler.pick(logits, options);
    if (mean_log_probability != nullptr) {
      sum += logits[token] - log_sum_exp(logits);
      *mean_log_probability = sum / static_cast<float>(text.tokens.size() + 1);
    }
    text.ended = token == tokens_.rules.end_token;
    if (text.ended) break;
    text.tokens.push_back(token);
    sequence.append({&token, 1});
  }
  return text;
}

WindowText WindowDecoder::search(const Sequence& prompt, int32_t width) {
  const int32_t& end_token = tokens_.rules.end_token;
  const size_t size = model_.config().vocab_size;
  BeamSearch search({.num_beams = width}, {&end_token, 1}, end_token);
  std::vector<Sequence> beams(width, prompt);
  std::vector<std::span<const int32_t>> written(width);
  while (!search.done() && goes_on(beams[0], written[0])) {
    std::vector<Sequence*> open;  // they come first
    while (open.size() < beams.size() && search.is_open(open.size())) {
      open.push_back(&beams[open.size()]);
    }
    const std::span<float> logits = score(open);
    for (size_t beam = 0; beam < open.size(); ++beam) {
      const std::span<float> row = logits.subspan(beam * size, size);
      tokens_.rules.apply(written[beam], row);
      search.propose(beam, row);
    }
    std::vector<Sequence> extended;
    extended.reserve(width);
    for (const BeamSearch::Extension& extension : search.advance(written)) {
      extended.emplace_back(beams[extension.parent]).append({&extension.token, 1});
    }
    beams = std::move(extended);
    for (size_t beam = 0; beam < beams.size(); ++beam) {
      written[beam] = beams[beam].tokens().subspan(prompt.tokens().size());
    }
  }
  const std::span<const int32_t> best = search.ranked(written)[0];
  return {{best.begin(), best.end()}, search.done() || best.size() < written[0].size()};
}

// A little chance usually gets the model out of a loop. If not, the first round is all that stays.
WindowText WindowDecoder::without_loop(WindowText text, const Sequence& prompt) {
  const auto repeated = [this](const WindowText& some) {
    // After long earlier text, the context ends before a loop has reached its full length.
    return some.ended ? 0 : repeated_tokens(some.tokens, kLoopTokens / 2, tokens_.rules);
  };
  if (repeated(text) == 0) return text;
  for (const float temperature : kRetryTemperatures) {
    WindowText retried = sample(prompt, temperature);
    if (repeated(retried) == 0) return retried;
  }
  text.tokens.resize(text.tokens.size() - repeated(text));
  return text;
}

}  // namespace tokenmill
