#pragma once

#include <cstdint>
#include <vector>

#include "model/runner.h"

namespace tokenmill {

// Counts the holders of each KV page, and has the runner keep bytes for those that have any.
// Methods that reach the runner must not be called while it runs a step; release may.
class PageTable {
 public:
  explicit PageTable(Runner& runner) : runner_(runner) {}

  // A page with one holder: the lowest that is free, so that the runner's memory stays dense.
  PageId take();
  // Trades a hold on `page` for one on a page with the same bytes and no other holder.
  PageId make_private(PageId page);

  void share(PageId page) noexcept { ++pages_[page].holders; }
  void release(PageId page) noexcept;

  // Has the runner drop the pages that lost their last holder.
  void collect() noexcept;

 private:
  struct Page {
    uint32_t holders = 0;
    bool has_bytes = false;
  };

  Runner& runner_;
  std::vector<Page> pages_;
  PageId lowest_free_ = 0;  // or lower
  bool has_garbage_ = false;
};

}  // namespace tokenmill
