#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "backends/cpu/kv_store.h"
#include "backends/cpu/rows.h"
#include "base/team.h"

namespace tokenmill::cpu {

// Consecutive positions of one sequence, and the rows of the step that hold them.
struct TokenRun {
  size_t first_row;
  size_t count;
  size_t first_position;
  std::span<const PageId> pages;
};

// Causal attention over paged KV, shared among a team.
class Attention {
 public:
  Attention(const Transformer& model, const Options& options, const KvStore& kv);

  // Sets the rows that the calls below work on.
  void plan(std::span<const TokenRun> runs);

  // Rotates the queries and keys in `qkv`, scales the queries, and stores the keys and values. A
  // row of `angles` has the cosines and then the sines.
  void store(Team& team, size_t layer, const Rows& qkv, const Rows& angles) const;

  void attend(Team& team, size_t layer, const Rows& qkv, const Rows& out);

 private:
  // The queries of a few tokens for one KV head, over all the spans that they see or, when split,
  // one.
  struct Task {
    size_t tile;
    size_t kv_head;
    size_t span = 0;
    size_t first_partial = 0;  // where that span's result waits
  };

  // Results for some queries, not yet divided by their totals' sums.
  struct Partials {
    std::vector<float> values;
    std::vector<SoftmaxTotals> totals;
  };

  struct Scratch {
    std::vector<const float*> queries;
    std::vector<size_t> visible;
    Partials span;
    Partials merged;
  };

  void resize(Partials& partials, size_t queries) const;
  void attend_span(const TokenRun& tile, size_t layer, size_t kv_head, size_t span, const Rows& qkv,
                   Scratch& scratch, Partials& to, size_t first) const;
  void merge(const Partials& from, size_t first, size_t span, size_t queries, Partials& into) const;
  void finish(const Partials& merged, const TokenRun& tile, size_t kv_head, const Rows& out) const;

  const Kernels& kernels_;
  const KvStore& kv_;
  Shape shape_;
  size_t group_;  // query heads for each KV head
  size_t width_;  // of a padded head
  size_t pairs_;
  float scale_;
  std::vector<TokenRun> tiles_;
  std::vector<Task> tasks_;
  bool split_ = false;
  std::vector<size_t> first_tasks_;  // of each tile and head, when split
  Partials waiting_;
  std::vector<Scratch> scratch_;
};

}  // namespace tokenmill::cpu
