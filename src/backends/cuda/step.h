#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "backends/cuda/kv_cache.h"
#include "model/token_input.h"

namespace tokenmill::cuda {

// Some of a step's rows, as a projection sees them.
struct RowSet {
  struct Run {
    int count;
    std::span<const AdapterPtr> adapters;
  };

  int count = 0;
  const int* picked = nullptr;  // on the card: the row of each, or null for all in order
  std::vector<Run> runs = {};   // which cover them in order

  void append(int rows, std::span<const AdapterPtr> adapters);
  void pad_to_bucket();
};

// Where a row's logits, or the best of them, are to go.
struct Answer {
  const SequenceStep* step;
  size_t row;  // among the step's answers
};

// A batch as the kernels read it. All of it reaches the card in one copy, at addresses that depend
// on its bucket alone, so that a graph finds it. The embedding and the rotary tables stay on the
// host, where they are mapped or computed, and only the step's rows of them travel.
class Step {
 public:
  Step(const Gpu& gpu, const Transformer& model, const KvCache& kv);

  static size_t bytes(const Transformer& model);

  void upload(std::span<const SequenceStep> batch);

  const RowSet& rows() const { return rows_; }
  // Whether each sequence has one token.
  bool single_tokens() const { return single_tokens_; }
  std::span<const Answer> answers() const { return answers_; }
  // The rows of some answers, kFewRows at most.
  RowSet answer_rows(size_t first, size_t count) const;

  // Steps with equal keys make the same launches for their layers and their first answers.
  std::vector<uint64_t> key() const;

  Rows<float> residual() const { return {on_card<float>(0), residual_stride_}; }
  Rows<const float> angles(size_t rotary) const;
  const Token* tokens() const { return on_card<Token>(offsets_.tokens); }
  const Page* pages() const { return on_card<Page>(offsets_.pages); }
  // For tiled attention, or none.
  std::span<const QueryTile> tiles() const {
    return {on_card<QueryTile>(offsets_.tiles), tiles_.size()};
  }

 private:
  struct Offsets {
    size_t angles;
    size_t tokens;
    size_t picked;
    size_t pages;
    size_t tiles;
    size_t end;
  };

  template <class T>
  T* on_card(size_t offset) const {
    return reinterpret_cast<T*>(card_.data() + offset);
  }

  void describe(std::span<const SequenceStep> batch);
  void cut_into_tiles(std::span<const SequenceStep> batch);
  void make_room();
  void write_row(size_t row) const;

  const Gpu& gpu_;
  const KvCache& kv_;
  Shape shape_;
  MatrixPtr embedding_;
  float embedding_scale_;
  std::vector<Rotary> rotaries_;
  std::vector<int> angle_starts_;  // of each rotary within a row of angles, and then its end
  int residual_stride_;

  RowSet rows_;
  bool single_tokens_ = false;
  std::vector<TokenInput> sources_;
  std::vector<Token> tokens_;
  std::vector<Answer> answers_;
  std::vector<int> picked_;
  std::vector<Page> pages_;
  std::vector<QueryTile> tiles_;

  Offsets offsets_{};
  size_t capacity_ = 0;
  Buffer host_;
  Buffer card_;
};

}  // namespace tokenmill::cuda
