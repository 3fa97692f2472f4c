#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "model/runner.h"

namespace tokenmill {

// One sequence's pages of one pool, by their place in it.
struct HeldPages {
  std::vector<PageId> ids;
  size_t first = 0;  // those before it were given back, and are kNoPage
};

// Counts the holders of each page of a pool, and has the pool keep bytes for those that have any.
// Only `share` and `keep` may be called while the runner is in a step.
class PageTable {
 public:
  explicit PageTable(PagePool& pool) : pool_(pool) {}

  // Sees that `held` has pages at the places [first, end), and that nobody else holds those.
  void make_writable(HeldPages& held, size_t first, size_t end);
  // For a copy of another holder's list.
  void share(const HeldPages& held) noexcept;
  // Gives back the pages outside the places [first, end).
  void keep(HeldPages& held, size_t first, size_t end) noexcept;

  // Has the pool drop the pages that lost their last holder.
  void collect() noexcept;

 private:
  struct Page {
    uint32_t holders = 0;
    bool has_bytes = false;
  };

  PageId take();
  void release(PageId page) noexcept;

  PagePool& pool_;
  std::vector<Page> pages_;
  PageId lowest_free_ = 0;  // or lower
  bool has_garbage_ = false;
};

}  // namespace tokenmill
