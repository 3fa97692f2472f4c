#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "backends/cpu/kernels.h"
#include "backends/cpu/packed_linear.h"
#include "backends/cpu/rows.h"
#include "backends/cpu/token_run.h"
#include "base/os/virtual_memory.h"
#include "base/team.h"
#include "model/updates.h"

namespace tokenmill::cpu {

// A matrix in the layout that kRibbon describes.
struct Ribbons {
  bool int8;
  size_t inputs;
  size_t count;
  std::byte* bytes = nullptr;

  size_t ribbon_bytes() const {
    return kRibbon * (sizeof(float) + inputs * (int8 ? 1 : sizeof(float)));
  }
  std::byte* operator[](size_t ribbon) const { return bytes + ribbon * ribbon_bytes(); }
};

struct PackedUpdate {
  Site site;
  Ribbons a;
  Ribbons b;
  size_t first_ribbon;  // b's, among the projection's padded rows
};

class PackedAdapter final : public UpdateSet<PackedUpdate> {
 public:
  using FindTarget = std::function<const PackedLinear&(const Site&)>;

  PackedAdapter() = default;
  // The updates must be valid.
  PackedAdapter(std::span<const LowRank> updates, const FindTarget& find_target);

 private:
  VirtualMemory memory_;
};

// The updates that a model brings itself.
struct OwnUpdates {
  PackedAdapter fixed;
  PackedAdapter fallbacks;  // each gives way to an adapter that has its site
};

// The updates of one projection in one step, in which each sequence may have other adapters.
class ActiveUpdates {
 public:
  ActiveUpdates(const Kernels& kernels, const OwnUpdates& own) : kernels_(kernels), own_(own) {}

  void select(const PackedLinear& linear, std::span<const TokenRun> runs);
  bool empty() const { return uses_.empty(); }

  // Multiplies the projection's input by each A.
  void reduce(Team& team, const Rows& x);
  // Multiplies that by each B, and adds it to [token][strips * kBlock] sums.
  void add_to(float* sums, size_t first_strip, size_t strips, size_t first_token,
              size_t tokens) const;

 private:
  struct Use {
    const PackedUpdate* update;
    size_t first_token;
    size_t tokens;
    size_t first_reduced;  // where its [token][rank padded to kRibbon] values start
  };

  // One ribbon of an A, for a few of the tokens that use it.
  struct Task {
    size_t use;
    size_t ribbon;
    size_t first_token;  // within the use
  };

  const Kernels& kernels_;
  const OwnUpdates& own_;
  const PackedLinear* linear_ = nullptr;
  std::vector<Use> uses_;
  std::vector<Task> tasks_;
  std::vector<float> reduced_;
};

}  // namespace tokenmill::cpu
