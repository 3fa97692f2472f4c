#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "base/tensor.h"
#include "decode/guidance.h"
#include "model/search_options.h"
#include "model/speculative_options.h"

namespace tokenmill {

using TokenRows = std::span<const std::span<const int32_t>>;

// `tokens` cut into `count` equal rows. A remainder is dropped.
std::vector<std::span<const int32_t>> cut_into_rows(std::span<const int32_t> tokens, size_t count);

// The rows of a processor's `input_ids`.
std::vector<std::span<const int32_t>> rows_of(const Tensor& input_ids);

struct GeneratorParams {
  SearchOptions search;
  SpeculativeOptions speculative;
  // GenAI 0.5 took the prompt here. A generator made with one behaves as that version's did.
  std::vector<std::vector<int32_t>> prompt;
  NamedTensors model_inputs;
  std::optional<size_t> max_graph_batch;  // see SequenceStep
  std::optional<Guidance> guidance;
  bool fast_forward = false;  // over the tokens that the guidance forces

  // These set the batch size too.
  void set_prompt(TokenRows rows);
  void set_prompt(std::span<const int32_t> tokens, size_t length, size_t batch_size);
  // `input_ids` is the prompt, and the others are model inputs.
  void set_inputs(const NamedTensors& tensors);
};

}  // namespace tokenmill
