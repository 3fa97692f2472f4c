#include "decode/beam_search.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <utility>

#include "decode/softmax.h"

namespace tokenmill {
namespace {

constexpr float kClosed = -std::numeric_limits<float>::infinity();

}  // namespace

BeamSearch::BeamSearch(const SearchOptions& options, std::span<const int32_t> eos_ids,
                       int32_t pad_id)
    : width_(options.num_beams),
      length_penalty_(options.length_penalty),
      early_stopping_(options.early_stopping),
      eos_ids_(eos_ids),
      pad_id_(pad_id),
      beams_(width_, {0, pad_id, kClosed}) {
  beams_[0].sum = 0;
}

bool BeamSearch::is_open(size_t beam) const { return !done_ && beams_[beam].sum != kClosed; }

float BeamSearch::score(float sum, size_t length) const {
  const float scaled = sum / std::pow(static_cast<float>(length), length_penalty_);
  return std::isnan(scaled) ? kClosed : scaled;
}

void BeamSearch::propose(size_t beam, std::span<const float> logits) {
  // Enough to fill every beam, whichever of them end the text.
  find_best(logits, width_ + eos_ids_.size(), candidates_);
  if (candidates_.empty()) return;
  const float best = candidates_[0].score;
  const double total = total_weight(logits, best);
  for (const auto& [token, logit] : candidates_) {
    const float sum = beams_[beam].sum + (logit - best - static_cast<float>(std::log(total)));
    if (!std::isnan(sum)) proposals_.push_back({beam, token, sum});
  }
}

void BeamSearch::finish(std::span<const int32_t> tokens, float sum) {
  const float value = score(sum, tokens.size());
  const auto place = std::ranges::upper_bound(finished_, value, std::greater(), &Hypothesis::score);
  finished_.insert(place, {{tokens.begin(), tokens.end()}, value});
  if (finished_.size() > width_) finished_.pop_back();
}

std::span<const BeamSearch::Extension> BeamSearch::advance(Beams beams) {
  std::ranges::stable_sort(proposals_, std::greater(), &Extension::sum);
  beams_.clear();
  for (size_t rank = 0; rank < proposals_.size() && beams_.size() < width_; ++rank) {
    const Extension& proposal = proposals_[rank];
    if (std::ranges::find(eos_ids_, proposal.token) == eos_ids_.end()) {
      beams_.push_back(proposal);
    } else if (rank < width_) {
      finish(beams[proposal.parent], proposal.sum);
    }
  }
  if (!done_ && finished_.size() == width_) {
    done_ = early_stopping_ || proposals_.empty() ||
            score(proposals_[0].sum, beams[0].size()) <= finished_.back().score;
  }
  done_ = done_ || beams_.empty();
  while (beams_.size() < width_) beams_.push_back({beams_.size(), pad_id_, kClosed});
  proposals_.clear();
  return beams_;
}

std::vector<std::span<const int32_t>> BeamSearch::ranked(Beams beams) const {
  using Scored = std::pair<float, std::span<const int32_t>>;
  std::vector<Scored> all;
  all.reserve(finished_.size() + width_);
  for (const Hypothesis& text : finished_) all.emplace_back(text.score, text.tokens);
  for (size_t beam = 0; beam < width_; ++beam) {
    all.emplace_back(is_open(beam) ? score(beams_[beam].sum, beams[beam].size()) : kClosed,
                     beams[beam]);
  }
  std::ranges::stable_sort(all, std::greater(), &Scored::first);
  std::vector<std::span<const int32_t>> texts(width_);
  for (size_t rank = 0; rank < width_; ++rank) texts[rank] = all[rank].second;
  return texts;
}

SavedBeamSearch BeamSearch::save() const {
  SavedBeamSearch saved{std::vector<float>(width_), finished_, done_};
  std::ranges::transform(beams_, saved.sums.begin(), &Extension::sum);
  return saved;
}

void BeamSearch::resume(const SavedBeamSearch& saved, size_t length) {
  expect_intact(saved.sums.size() == width_ && saved.finished.size() <= width_, "beams");
  for (size_t beam = 0; beam < width_; ++beam) {
    expect_intact(!std::isnan(saved.sums[beam]), "beams");
    beams_[beam].sum = saved.sums[beam];
  }
  for (const Hypothesis& text : saved.finished) {
    expect_intact(!std::isnan(text.score) && text.tokens.size() <= length, "beams");
  }
  finished_ = saved.finished;
  done_ = saved.done;
}

}  // namespace tokenmill
