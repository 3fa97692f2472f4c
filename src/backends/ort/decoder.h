#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "backends/ort/cache_block.h"
#include "backends/ort/roles.h"
#include "backends/ort/session.h"
#include "model/config.h"
#include "model/runner.h"

namespace tokenmill::ort {

inline size_t end_of(const SequenceStep& step) { return step.first_position + step.tokens.size(); }

// Turns steps into runs of a decoder's graph.
class Decoder {
 public:
  Decoder(const Config& config, const RotarySwitch& rotary);

  const Signature& signature() const { return session_.signature(); }
  const Roles& roles() const { return roles_; }

  AdapterPtr load_adapter(const Adapter& adapter) const;

  // Whether the step needs anything that another row of the same run could not share.
  bool needs_own_run(const SequenceStep& step) const;
  // The positions of a run of those rows, with its padding.
  size_t end_of_run(std::span<const SequenceStep> rows) const;

  // One run, with a step for each row of `cache`. They all have the same number of tokens,
  // adapters, memory and rotary tables. After a failure the cache still holds what came before
  // them.
  void run(std::span<const SequenceStep> rows, CacheBlock& cache);

 private:
  size_t count_filler(const SequenceStep& step) const;
  void bind_integers(size_t index, std::span<const SequenceStep> rows, size_t end);
  void bind_embeddings(std::span<const SequenceStep> rows);
  void bind_extra_input(const std::string& name, const ExtraInputs& extra);
  void bind_input(const std::string& name, ElementType type, std::span<std::byte> bytes);
  size_t request_output(const std::string& name);
  void copy_logits(const Tensor& logits, std::span<const SequenceStep> rows) const;

  Session session_;
  Roles roles_;
  size_t vocab_size_;

  // These keep their memory from run to run.
  std::vector<std::vector<int64_t>> integers_;  // for each of roles_.integers
  std::vector<std::byte> embeddings_;
  std::vector<int64_t> shape_;
  Bindings inputs_;
  Bindings outputs_;
  std::vector<Value> values_;
};

}  // namespace tokenmill::ort
