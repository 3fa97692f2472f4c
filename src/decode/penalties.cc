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

// Bans each token that has followed the row's last `size - 1` tokens before.
void ban_repeated_ngrams(std::span<const int32_t> tokens, size_t size, std::span<float> scores) {
  if (tokens.size() < size) return;
  const std::span ending = tokens.last(size - 1);
  for (size_t start = 0; start + size <= tokens.size(); ++start) {
    if (std::ranges::equal(ending, tokens.subspan(start, size - 1))) {
      ban(tokens[start + size - 1], scores);
    }
  }
}

bool any_applies(size_t length, const SearchOptions& options) {
  return std::cmp_less(length, options.min_length) || options.repetition_penalty != 1 ||
         options.no_repeat_ngram_size > 0;
}

bool may_raise(const SearchOptions& options) { return !(options.repetition_penalty >= 1); }

// `scores` starts as a copy of `logits`. Each score depends on its own logit alone.
void apply(std::span<const float> logits, std::span<const int32_t> tokens,
           std::span<const int32_t> eos_ids, const SearchOptions& options,
           std::span<float> scores) {
  if (const float penalty = options.repetition_penalty; penalty != 1) {
    // Reading from `logits` penalises a token once, however often it has come.
    for (const int32_t token : tokens) {
      if (static_cast<size_t>(token) >= logits.size()) continue;
      scores[token] = logits[token] < 0 ? logits[token] * penalty : logits[token] / penalty;
    }
  }
  if (options.no_repeat_ngram_size > 0) {
    ban_repeated_ngrams(tokens, options.no_repeat_ngram_size, scores);
  }
  if (std::cmp_less(tokens.size(), options.min_length)) {
    for (const int32_t eos : eos_ids) ban(eos, scores);
  }
}

}  // namespace

std::span<const float> penalise(std::span<const float> logits, std::span<const int32_t> tokens,
                                std::span<const int32_t> eos_ids, const SearchOptions& options,
                                std::vector<float>& buffer) {
  if (!any_applies(tokens.size(), options)) return logits;
  buffer.assign(logits.begin(), logits.end());
  apply(logits, tokens, eos_ids, options, buffer);
  return buffer;
}

size_t best_count_for(size_t reach, size_t most, size_t eos_count, const SearchOptions& options) {
  if (reach == 0 || reach > most || may_raise(options)) return 0;
  if (options.repetition_penalty != 1 || options.no_repeat_ngram_size > 0) return most;
  return std::min(reach + (options.min_length > 0 ? eos_count : 0), most);
}

bool penalise_best(std::vector<Candidate>& best, size_t reach, size_t vocab_size,
                   std::span<const int32_t> tokens, std::span<const int32_t> eos_ids,
                   const SearchOptions& options, std::vector<float>& buffer) {
  if (reach == 0 || reach > best.size() || may_raise(options)) return false;
  const Candidate last = best.back();
  const auto is_out = [](const Candidate& candidate) { return !(candidate.score > kBanned); };
  std::erase_if(best, is_out);
  if (any_applies(tokens.size(), options)) {
    // Two rows in which only the candidates' places mean anything.
    buffer.resize(2 * vocab_size);
    const std::span logits = std::span(buffer).first(vocab_size);
    const std::span scores = std::span(buffer).last(vocab_size);
    for (const auto& [token, logit] : best) logits[token] = scores[token] = logit;
    apply(logits, tokens, eos_ids, options, scores);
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
