#include "engine/row_sampler.h"

#include <algorithm>
#include <cmath>

namespace tokenmill {
namespace {

// A guide is asked about the best tokens one by one. If under a third of them are allowed, the
// grammar is at a narrow place, where a whole mask is cheap.
constexpr size_t kMostTried = 64;
constexpr size_t kTriesForEach = 3;
constexpr size_t kSpareTries = 32;

}  // namespace

size_t RowSampler::best_count(const Batch& batch, const SearchOptions& options) const {
  if (!guides.empty()) return 0;
  return best_count_for(sampler.reach(options), batch.max_best_count(),
                        batch.model().config().eos_token_ids.size(), options, current_biases());
}

bool RowSampler::settle_best(const Batch& batch, const SearchOptions& options) {
  const Config& config = batch.model().config();
  best_.resize(batch.rows().size());
  for (size_t row = 0; row < best_.size(); ++row) {
    if (!batch.rows()[row].needs_logits) continue;
    best_[row].assign(batch.best(row).begin(), batch.best(row).end());
    if (!penalise_best(best_[row], sampler.reach(options), config.vocab_size,
                       batch.rows()[row].shown, config.eos_token_ids, options, buffer_,
                       current_biases())) {
      return false;
    }
  }
  return true;
}

int32_t RowSampler::pick_from_logits(Batch& batch, size_t row, const SearchOptions& options) {
  const std::span<const float> logits = batch.logits(row);
  const std::span scores =
      penalise(logits, batch.rows()[row].shown, batch.model().config().eos_token_ids, options,
               buffer_, current_biases());
  if (guides.empty()) return sampler.pick(scores, options);
  if (const size_t reach = sampler.reach(options); reach > 0 && reach <= kMostTried) {
    find_best(scores, kTriesForEach * reach + kSpareTries, allowed_);
    if (guides[row].keep_allowed(allowed_, reach)) return sampler.pick(allowed_, options);
  }
  if (scores.data() == logits.data()) buffer_.assign(logits.begin(), logits.end());
  guides[row].mask(buffer_);
  // The grammar wins where the options ban all that it allows, as min_length may its EOS.
  if (std::ranges::none_of(buffer_, [](float score) { return score > -INFINITY; })) {
    std::ranges::transform(logits, buffer_.begin(),
                           [](float logit) { return std::isfinite(logit) ? logit : 0; });
    guides[row].mask(buffer_);
  }
  return sampler.pick(buffer_, options);
}

void RowSampler::sample(Batch& batch, const SearchOptions& options, std::span<int32_t> tokens) {
  // For all rows before any draw, since running the model for logits may fail.
  const bool settled = guides.empty() && settle_best(batch, options);
  for (size_t row = 0; row < tokens.size(); ++row) {
    if (!batch.rows()[row].needs_logits) continue;
    tokens[row] =
        settled ? sampler.pick(best_[row], options) : pick_from_logits(batch, row, options);
  }
  for (size_t row = 0; row < guides.size(); ++row) {
    if (batch.rows()[row].needs_logits) guides[row].accept(tokens[row]);
  }
  if (biases) biases->count(tokens[0]);
}

}  // namespace tokenmill
