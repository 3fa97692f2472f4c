#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "engine/batch.h"
#include "engine/generator_params.h"
#include "formats/saved_state.h"
#include "model/search_options.h"

namespace tokenmill {

// Turns a batch's scores into its next tokens: each row by itself, or by beam search.
class Picker {
 public:
  virtual ~Picker() = default;

  // Tokens were appended or removed, so the texts go on.
  virtual void restart() = 0;
  // Comes before `restart` if tokens were removed.
  virtual void rewound() {}
  // Adds a token that needs no scores, if guidance leaves no choice, and gives it in `next`.
  virtual bool skip_ahead(std::span<int32_t> /*next*/) { return false; }
  // What to run the batch with.
  virtual size_t best_count(const SearchOptions&) const { return 0; }
  // The model has scored the rows that need it.
  virtual void scored() {}
  // Adds a token to each row, and gives those in `next`.
  virtual void pick(const SearchOptions& options, std::span<int32_t> next) = 0;
  // Whether every text has come to its end.
  virtual bool ended() const = 0;

  virtual SavedPicks save() const = 0;
  // For a new picker, whose batch has its saved rows.
  virtual void resume(const SavedPicks& saved) = 0;

  // The texts that the caller reads. Their memory never moves.
  virtual size_t result_count() const = 0;
  virtual std::span<const int32_t> result(size_t index) const = 0;
};

// Without `keep_eos`, the pick that ends the last text adds nothing to any row.
std::unique_ptr<Picker> make_row_picker(Batch& batch, const GeneratorParams& params, bool keep_eos);
std::unique_ptr<Picker> make_beam_picker(Batch& batch, const SearchOptions& options,
                                         size_t capacity);

}  // namespace tokenmill
