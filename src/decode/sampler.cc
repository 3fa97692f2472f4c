#include "decode/sampler.h"

#include <algorithm>
#include <cmath>
#include <sstream>
#include <utility>

#include "base/error.h"

namespace tokenmill {
namespace {

// A score's probability over that of the best.
struct Weight {
  float best;  // which may be infinite
  float temperature;

  float operator()(float score) const {
    return score == best ? 1 : std::exp((score - best) / temperature);
  }
};

// Keeps the fewest of the best that reach `mass`, with the worst of them last, and returns their
// mass. Halving the range in which that one lies takes linear time, where a sort would not.
double keep_mass_unsorted(std::vector<Candidate>& candidates, double mass, Weight weight) {
  auto first = candidates.begin();
  auto end = candidates.end();
  double before_first = 0;
  while (end - first > 1) {
    const auto middle = first + (end - first) / 2;
    std::nth_element(first, middle, end, [](auto& a, auto& b) { return ranks_before(a, b); });
    double before_middle = before_first;
    for (const Candidate& better : std::span(first, middle)) before_middle += weight(better.score);
    if (before_middle >= mass) {
      end = middle;
    } else {
      first = middle;
      before_first = before_middle;
    }
  }
  candidates.erase(end, candidates.end());
  return before_first + weight(first->score);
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

std::string Sampler::random_state() const {
  std::ostringstream text;
  text.imbue(std::locale::classic());
  text.exceptions(std::ios::badbit);
  text << random_;
  return text.str();
}

bool Sampler::set_random_state(const std::string& state) {
  std::istringstream text(state);
  text.imbue(std::locale::classic());
  text.exceptions(std::ios::badbit);
  return static_cast<bool>(text >> random_);
}

size_t Sampler::reach(const SearchOptions& options) const {
  return greedy_ || options.temperature == 0 ? 1 : std::max(options.top_k, 0);
}

int32_t Sampler::pick(std::span<const float> scores, const SearchOptions& options) {
  if (reach(options) == 0) return pick_from_nucleus(scores, options);
  find_best(scores, reach(options), candidates_);
  weigh_top_k(options);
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

int32_t Sampler::pick_from_nucleus(std::span<const float> scores, const SearchOptions& options) {
  // A nucleus is usually smaller, and then no other token needs a rank.
  constexpr size_t kFirstTry = 256;
  find_best(scores, kFirstTry, candidates_);
  if (candidates_.size() < kFirstTry) {
    weigh_top_k(options);
    return draw();
  }
  const Weight weight{candidates_[0].score, options.temperature};
  double mass = 0;
  for (const float score : scores) mass += score > -INFINITY ? weight(score) : 0;
  weigh(options.temperature);
  if (cuts(options.top_p) && keep_mass(options.top_p * mass)) return draw();

  candidates_.clear();
  for (int32_t token = 0; std::cmp_less(token, scores.size()); ++token) {
    if (scores[token] > -INFINITY) candidates_.push_back({token, scores[token]});
  }
  if (cuts(options.top_p)) mass = keep_mass_unsorted(candidates_, options.top_p * mass, weight);
  keep_mass_unsorted(candidates_, uniform() * mass, weight);
  return candidates_.back().token;
}

// Returns the candidates' whole mass.
double Sampler::weigh(float temperature) {
  running_mass_.clear();
  double mass = 0;
  for (const Candidate& candidate : candidates_) {
    mass += Weight{candidates_[0].score, temperature}(candidate.score);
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
  keep_mass(uniform() * running_mass_.back());
  return candidates_.back().token;
}

double Sampler::uniform() {
  const auto low = static_cast<double>(random_());
  const auto high = static_cast<double>(random_());
  return (low + high * 0x1p32) * 0x1p-64;
}

}  // namespace tokenmill
