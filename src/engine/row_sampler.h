#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "decode/grammar.h"
#include "decode/penalties.h"
#include "decode/sampler.h"
#include "engine/batch.h"
#include "model/search_options.h"

namespace tokenmill {

// Penalises, masks and samples each row of a batch by itself. The tokens are the same from a row's
// best scores as from all its logits, which it asks for whenever the best do not settle a pick.
class RowSampler {
 public:
  RowSampler(const SearchOptions& options, size_t vocab_size) : sampler(options, vocab_size) {}

  // What to run the batch with.
  size_t best_count(const Batch& batch, const SearchOptions& options) const;
  // Sets the token of each row that needs logits.
  void sample(Batch& batch, const SearchOptions& options, std::span<int32_t> tokens);

  Sampler sampler;
  std::vector<Guide> guides;          // one for each row, or none
  std::optional<ReplyBiases> biases;  // for a lone row

 private:
  Biases current_biases() const { return biases ? biases->get() : Biases(); }
  bool settle_best(const Batch& batch, const SearchOptions& options);
  int32_t pick_from_logits(Batch& batch, size_t row, const SearchOptions& options);

  std::vector<std::vector<Candidate>> best_;  // of each row, penalised
  std::vector<Candidate> allowed_;
  std::vector<float> buffer_;
};

}  // namespace tokenmill
