#pragma once

#include <cstddef>
#include <span>
#include <utility>
#include <vector>

#include "backends/cpu/kv_format.h"
#include "backends/cpu/options.h"
#include "backends/cpu/partials.h"
#include "backends/cpu/rows.h"
#include "base/os/virtual_memory.h"
#include "base/team.h"

namespace tokenmill::cpu {

// One layer's keys and values for an input whose length is known, such as an image's patches.
class KvBlock {
 public:
  KvBlock(const KvFormat& format, size_t kv_heads, size_t positions);

  // Stores some positions. Each has a row, `stride` from the last, of all its keys and then all its
  // values. It may change the keys, and reads up to kBlock floats past the last row.
  void write(Team& team, size_t first_position, size_t count, float* rows, size_t stride);

  const KvFormat& format() const { return format_; }
  size_t positions() const { return positions_; }

  // Where a head's keys start, in the page that has this position.
  std::byte* head(size_t position, size_t kv_head) const {
    return memory_.data() + (kv_head * pages_ + position / kPageSize) * format_.head_bytes();
  }

 private:
  KvFormat format_;
  size_t kv_heads_;
  size_t positions_;
  size_t pages_;
  VirtualMemory memory_;
};

// Attention in which each query sees every position of a block, shared among a team.
class FullAttention {
 public:
  // Rows whose queries see the same block.
  struct Run {
    size_t first_row;
    size_t count;
    const KvBlock* kv;
  };

  FullAttention(const Shape& shape, float scale, const Options& options);

  // Replaces the query heads, with which each row starts, by their results.
  void attend(Team& team, std::span<const Run> runs, const Rows& rows);

 private:
  // The queries of a tile for one head.
  struct Task {
    Run tile;
    size_t head;
    size_t first_partial;  // where its spans' results wait, when split
  };

  struct Scratch {
    std::vector<float> queries;
    Partials span;
    Partials merged;
  };

  void prepare_queries(const Task& task, const Rows& rows, Scratch& scratch) const;
  void attend_span(const Task& task, size_t span, const Scratch& scratch,
                   PartialAttention out) const;
  void finish(const Task& task, PartialAttention merged, const Rows& rows) const;
  void attend_whole(Team& team, const Rows& rows);
  void attend_split(Team& team, const Rows& rows);

  const Kernels& kernels_;
  Shape shape_;
  size_t width_;  // of a padded head
  float scale_;
  std::vector<Task> tasks_;
  std::vector<std::pair<size_t, size_t>> spans_;  // a task and one of its spans, when split
  Partials waiting_;
  std::vector<Scratch> scratch_;
};

}  // namespace tokenmill::cpu
