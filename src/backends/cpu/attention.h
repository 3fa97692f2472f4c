#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "backends/cpu/kv_cache.h"
#include "backends/cpu/partials.h"
#include "backends/cpu/rows.h"
#include "backends/cpu/token_run.h"
#include "backends/cpu/weights.h"
#include "base/team.h"
#include "model/token_input.h"

namespace tokenmill::cpu {

// Causal attention over paged KV, shared among a team.
class Attention {
 public:
  Attention(const Transformer& model, const Options& options, const KvCache& kv);

  // Sets the rows that the calls below work on.
  void plan(std::span<const TokenRun> runs);

  // Notes how far a row's queries and keys turn. Threads may call it for different rows at once.
  void read_angles(size_t row, const TokenInput& token) const;

  // Makes the queries in `qkv` ready for scoring, and stores the keys and values.
  void store(Team& team, const AttentionLayer& layer, const Rows& qkv);

  void attend(Team& team, const AttentionLayer& layer, const Rows& qkv, const Rows& out);

 private:
  // The queries of a tile for one KV head, over all the spans that they see or, when split, one.
  struct Task {
    size_t tile;
    size_t kv_head;
    size_t first_span;
    size_t last_span;
    size_t first_partial = 0;  // where its result waits, when split
  };

  struct Scratch {
    std::vector<const float*> queries;
    std::vector<Visible> visible;
    std::vector<float> head;  // padded with zeros
    Partials span;
    Partials merged;
  };

  void share_out(size_t window);
  void share_out_spans(size_t window);
  size_t partial_of(const Task& task, size_t span) const;
  void prepare_head(float* head, const std::optional<Norm>& norm, std::span<const float> angles,
                    Scratch& scratch) const;
  size_t list_pages(const Task& task, const AttentionLayer& layer, size_t span,
                    std::span<const std::byte*> pages) const;
  void attend_span(size_t index, const AttentionLayer& layer, size_t span, const Rows& qkv,
                   Scratch& scratch, PartialAttention out) const;
  void finish(PartialAttention merged, const TokenRun& tile, size_t kv_head, const Rows& out) const;

  const Kernels& kernels_;
  const KvCache& kv_;
  Shape shape_;
  size_t group_;  // query heads for each KV head
  size_t width_;  // of a padded head
  float limit_;
  float scale_;
  float cap_;
  std::vector<Rotary> rotaries_;
  std::vector<Rows> angles_;         // for each rotary: a token's cosines, and then its sines
  std::vector<TokenRun> page_runs_;  // the runs, cut where pages end
  std::vector<TokenRun> tiles_;      // and cut further, if the team needs more tasks
  std::vector<Task> tasks_;
  bool split_ = false;
  std::vector<Task> merges_;  // when split, the tasks as they would have been
  Partials waiting_;
  std::vector<Scratch> scratch_;
};

}  // namespace tokenmill::cpu
