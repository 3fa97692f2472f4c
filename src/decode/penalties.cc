#include "decode/penalties.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "decode/candidates.h"

namespace tokenmill {
namespace {

constexpr float kBanned = -std::numeric_limits<float>::infinity();

// A config's pad and EOS ids need not be in the vocabulary.
void ban(int32_t token, std::span<float> scores) {
  if (static_cast<size_t>(token) >= scores.size()) return;
  scores[token] = kBanned;
}

// Bans each token that has followed the row's last `size - 1` tokens before. The search is Knuth,
// Morris and Pratt's, so that its time does not grow with `size`.
void ban_repeated_ngrams(std::span<const int32_t> tokens, size_t size, std::span<float> scores) {
  if (tokens.size() < size) return;
  const std::span ending = tokens.last(size - 1);
  if (ending.empty()) {
    for (const int32_t token : tokens) ban(token, scores);
    return;
  }
  // Of each start of the ending, the longest shorter one that also ends it.
  std::vector<size_t> borders(size);
  const auto advance = [&](size_t matched, int32_t token) {
    while (matched > 0 && ending[matched] != token) matched = borders[matched];
    return ending[matched] == token ? matched + 1 : 0;
  };
  for (size_t end = 2; end < size; ++end) borders[end] = advance(borders[end - 1], ending[end - 1]);
  for (size_t matched = 0; const int32_t token : tokens) {
    if (matched == ending.size()) {
      ban(token, scores);
      matched = borders[matched];
    }
    matched = advance(matched, token);
  }
}

bool any_applies(size_t length, const SearchOptions& options, Biases biases) {
  return std::cmp_less(length, options.min_length) || options.repetition_penalty != 1 ||
         options.no_repeat_ngram_size > 0 || !biases.empty();
}

bool may_raise(const SearchOptions& options, Biases biases) {
  return !(options.repetition_penalty >= 1) ||
         std::ranges::any_of(biases, [](const Candidate& bias) { return bias.score > 0; });
}

// `scores` starts as a copy of `logits`. Each score depends on its own logit alone.
void apply(std::span<const float> logits, std::span<const int32_t> tokens,
           std::span<const int32_t> eos_ids, const SearchOptions& options, Biases biases,
           std::span<float> scores) {
  if (const float penalty = options.repetition_penalty; penalty != 1) {
    // Reading from `logits` penalises a token once, however often it has come.
    for (const int32_t token : tokens) {
      if (static_cast<size_t>(token) >= logits.size()) continue;
      scores[token] = logits[token] < 0 ? logits[token] * penalty : logits[token] / penalty;
    }
  }
  for (const auto& [token, bias] : biases) scores[token] += bias;
  if (options.no_repeat_ngram_size > 0) {
    ban_repeated_ngrams(tokens, options.no_repeat_ngram_size, scores);
  }
  if (std::cmp_less(tokens.size(), options.min_length)) {
    for (const int32_t eos : eos_ids) ban(eos, scores);
  }
}

}  // namespace

ReplyBiases::ReplyBiases(std::vector<Candidate> fixed, float frequency_penalty,
                         float presence_penalty)
    : biases_(std::move(fixed)),
      frequency_penalty_(frequency_penalty),
      presence_penalty_(presence_penalty) {}

void ReplyBiases::count(int32_t token) {
  if (frequency_penalty_ == 0 && presence_penalty_ == 0) return;
  const auto [entry, is_new] = seen_.try_emplace(token, Seen{biases_.size()});
  if (is_new) biases_.push_back({token, 0});
  Seen& seen = entry->second;
  biases_[seen.index].score =
      -static_cast<float>(++seen.times) * frequency_penalty_ - presence_penalty_;
}

std::span<const float> penalise(std::span<const float> logits, std::span<const int32_t> tokens,
                                std::span<const int32_t> eos_ids, const SearchOptions& options,
                                std::vector<float>& buffer, Biases biases) {
  if (!any_applies(tokens.size(), options, biases)) return logits;
  buffer.assign(logits.begin(), logits.end());
  apply(logits, tokens, eos_ids, options, biases, buffer);
  return buffer;
}

size_t best_count_for(size_t reach, size_t most, size_t eos_count, const SearchOptions& options,
                      Biases biases) {
  if (reach == 0 || reach > most || may_raise(options, biases)) return 0;
  if (options.repetition_penalty != 1 || options.no_repeat_ngram_size > 0 || !biases.empty()) {
    return most;
  }
  return std::min(reach + (options.min_length > 0 ? eos_count : 0), most);
}

bool penalise_best(std::vector<Candidate>& best, size_t reach, size_t vocab_size,
                   std::span<const int32_t> tokens, std::span<const int32_t> eos_ids,
                   const SearchOptions& options, std::vector<float>& buffer, Biases biases) {
  if (reach == 0 || reach > best.size() || may_raise(options, biases)) return false;
  const Candidate last = best.back();
  const auto is_out = [](const Candidate& candidate) { return !(candidate.score > kBanned); };
  std::erase_if(best, is_out);
  if (any_applies(tokens.size(), options, biases)) {
    // Two rows in which only the candidates' places mean anything.
    buffer.resize(2 * vocab_size);
    const std::span logits = std::span(buffer).first(vocab_size);
    const std::span scores = std::span(buffer).last(vocab_size);
    for (const auto& [token, logit] : best) logits[token] = scores[token] = logit;
    apply(logits, tokens, eos_ids, options, biases, scores);
    for (auto& [token, score] : best) score = scores[token];
    std::erase_if(best, is_out);
    std::ranges::sort(best, ranks_before);
  }
  // Every other token ranks after the last candidate, and a penalty only lowers it further.
  if (best.size() < reach || ranks_before(last, best[reach - 1])) return false;
  best.resize(reach);
  return true;
}

}  // namespace tokenmill
