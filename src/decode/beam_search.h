#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "decode/candidates.h"
#include "formats/saved_state.h"
#include "model/search_options.h"

namespace tokenmill {

// Beam search for one prompt, scored as GenAI does: lengths count the prompt, and a finished
// hypothesis has no end-of-sequence token. The caller keeps the open beams' tokens.
class BeamSearch {
 public:
  using Beams = std::span<const std::span<const int32_t>>;

  struct Extension {
    size_t parent;
    int32_t token;
    float sum;  // of the log probabilities
  };

  BeamSearch(const SearchOptions& options, std::span<const int32_t> eos_ids, int32_t pad_id);

  // Whether the beam can lead anywhere. At the start all are the prompt, so only the first can.
  bool is_open(size_t beam) const;
  bool done() const { return done_; }

  // A step: propose each open beam's penalised logits, then advance. That returns what each beam
  // becomes; once the search is done, itself and a pad.
  void propose(size_t beam, std::span<const float> logits);
  std::span<const Extension> advance(Beams beams);

  // The best texts so far, best first. Open beams count too until the search is done.
  std::vector<std::span<const int32_t>> ranked(Beams beams) const;

  SavedBeamSearch save() const;
  // No text in it may be longer than `length`.
  void resume(const SavedBeamSearch& saved, size_t length);

 private:
  using Hypothesis = SavedHypothesis;

  float score(float sum, size_t length) const;
  void finish(std::span<const int32_t> tokens, float sum);

  size_t width_;
  float length_penalty_;
  bool early_stopping_;
  std::span<const int32_t> eos_ids_;
  int32_t pad_id_;
  std::vector<Extension> beams_;
  std::vector<Extension> proposals_;
  std::vector<Candidate> candidates_;
  std::vector<Hypothesis> finished_;  // best first
  bool done_ = false;
};

}  // namespace tokenmill
