#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "engine/batch.h"
#include "model/search_options.h"

namespace tokenmill {

// Turns a batch's logits into its next tokens: each row by itself, or by beam search.
class Picker {
 public:
  virtual ~Picker() = default;

  // Tokens were appended or removed, so the texts go on.
  virtual void restart() = 0;
  // The model has scored the rows that need it.
  virtual void scored() {}
  // Adds a token to each row, and gives those in `next`.
  virtual void pick(const SearchOptions& options, std::span<int32_t> next) = 0;
  // Whether every text has come to its end.
  virtual bool ended() const = 0;

  // The texts that the caller reads. Their memory never moves.
  virtual size_t result_count() const = 0;
  virtual std::span<const int32_t> result(size_t index) const = 0;
};

// Without `keep_eos`, the pick that ends the last text adds nothing to any row.
std::unique_ptr<Picker> make_row_picker(Batch& batch, const SearchOptions& options, bool keep_eos);
std::unique_ptr<Picker> make_beam_picker(Batch& batch, const SearchOptions& options,
                                         size_t capacity);

}  // namespace tokenmill
