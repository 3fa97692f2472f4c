#pragma once

#include <cstdint>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "decode/candidates.h"
#include "model/search_options.h"

namespace tokenmill {

bool is_greedy(const SearchOptions& options);

// Picks tokens from scores. With a seed it picks the same ones as GenAI.
class Sampler {
 public:
  // Whether it is greedy is settled here. Fails on options that are out of range.
  Sampler(const SearchOptions& options, size_t vocab_size);

  // One below 2^31 gives the same picks as that random_seed.
  void seed(uint64_t seed);
  // Goes on with another's random numbers, or with its own from an earlier time.
  void follow(const std::mt19937& earlier) { random_ = earlier; }
  const std::mt19937& random() const { return random_; }

  // Where its random numbers have come to, as text. Setting gives false for any other text.
  std::string random_state() const;
  bool set_random_state(const std::string& state);

  // How many of the best tokens a pick is among; 0 if it may be any.
  size_t reach(const SearchOptions& options) const;

  int32_t pick(std::span<const float> scores, const SearchOptions& options);
  // The same pick, from just that many of the best.
  int32_t pick(std::span<const Candidate> best, const SearchOptions& options);

 private:
  void weigh_top_k(const SearchOptions& options);
  int32_t pick_from_nucleus(std::span<const float> scores, const SearchOptions& options);
  double weigh(float temperature);
  bool keep_mass(double mass);
  int32_t draw();
  double uniform();

  bool greedy_;
  std::mt19937 random_;
  std::vector<Candidate> candidates_;
  std::vector<double> running_mass_;  // of the candidates, relative to the first
};

}  // namespace tokenmill
