#include "decode/sampler.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.h"

namespace tokenmill {
namespace {

float relative_probability(float score, float best, float temperature) {
  return score == best ? 1 : std::exp((score - best) / temperature);  // `best` may be infinite
}

bool cuts(float top_p) { return top_p > 0 && top_p < 1; }

}  // namespace

bool is_greedy(const SearchOptions& options) {
  return !options.do_sample || options.top_k == 1 || options.temperature == 0 ||
         (options.top_k == 0 && options.top_p == 0);
}

Sampler::Sampler(const SearchOptions& options, size_t vocab_size)
    : greedy_(is_greedy(options)),
      random_(options.random_seed < 0 ? std::random_device()() : options.random_seed) {
  if (greedy_) return;
  if (options.top_k < 0 || std::cmp_greater(options.top_k, vocab_size)) {
    fail("top_k is {}, and should be 0 to the vocabulary's size, {}", options.top_k, vocab_size);
  }
  if (std::isnan(options.top_p) || options.top_p < 0 || options.top_p > 1) {
    fail("top_p is {}, and should be 0 to 1", options.top_p);
  }
}

void Sampler::seed(uint64_t seed) {
  std::seed_seq halves{seed & UINT32_MAX, seed >> 32};
  seed <= UINT32_MAX ? random_.seed(seed) : random_.seed(halves);
}

size_t Sampler::reach(const SearchOptions& options) const {
  return greedy_ || options.temperature == 0 ? 1 : std::max(options.top_k, 0);
}

int32_t Sampler::pick(std::span<const float> scores, const SearchOptions& options) {
  if (reach(options) > 0) {
    find_best(scores, reach(options), candidates_);
    weigh_top_k(options);
  } else {
    weigh_nucleus(scores, options);
  }
  return draw();
}

int32_t Sampler::pick(std::span<const Candidate> best, const SearchOptions& options) {
  candidates_.assign(best.begin(), best.end());
  weigh_top_k(options);
  return draw();
}

void Sampler::weigh_top_k(const SearchOptions& options) {
  const double total = weigh(options.temperature);
  if (cuts(options.top_p)) keep_mass(options.top_p * total);
}

// A nucleus is usually small, so ever longer lists are tried before the whole vocabulary is sorted.
void Sampler::weigh_nucleus(std::span<const float> scores, const SearchOptions& options) {
  constexpr size_t kFirstTry = 256;
  size_t count = cuts(options.top_p) ? kFirstTry : scores.size();
  find_best(scores, count, candidates_);
  weigh(options.temperature);
  if (!cuts(options.top_p) || candidates_.empty()) return;
  double total = 0;
  for (const float score : scores) {
    total += relative_probability(score, candidates_[0].score, options.temperature);
  }
  while (!keep_mass(options.top_p * total) && count < scores.size()) {
    count *= 8;
    find_best(scores, count, candidates_);
    weigh(options.temperature);
  }
}

// Returns the candidates' whole mass.
double Sampler::weigh(float temperature) {
  running_mass_.clear();
  double mass = 0;
  for (const Candidate& candidate : candidates_) {
    mass += relative_probability(candidate.score, candidates_[0].score, temperature);
    running_mass_.push_back(mass);
  }
  return mass;
}

// Keeps the fewest candidates that reach `mass`, if they do.
bool Sampler::keep_mass(double mass) {
  const auto last = std::ranges::lower_bound(running_mass_, mass);
  if (last == running_mass_.end()) return false;
  running_mass_.erase(last + 1, running_mass_.end());
  candidates_.resize(running_mass_.size());
  return true;
}

int32_t Sampler::draw() {
  if (candidates_.empty()) return 0;  // all are banned, and so they tie
  if (candidates_.size() == 1) return candidates_[0].token;
  const auto low = static_cast<double>(random_());
  const auto high = static_cast<double>(random_());
  keep_mass((low + high * 0x1p32) * 0x1p-64 * running_mass_.back());
  return candidates_.back().token;
}

}  // namespace tokenmill
