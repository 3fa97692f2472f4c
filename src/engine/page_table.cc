#include "engine/page_table.h"

#include <algorithm>

namespace tokenmill {

PageId PageTable::take() {
  while (lowest_free_ < pages_.size() && pages_[lowest_free_].holders > 0) ++lowest_free_;
  if (lowest_free_ == pages_.size()) pages_.emplace_back();
  Page& page = pages_[lowest_free_];
  if (!page.has_bytes) runner_.add_page(lowest_free_);
  page = {.holders = 1, .has_bytes = true};
  return lowest_free_;
}

PageId PageTable::make_private(PageId page) {
  if (pages_[page].holders == 1) return page;
  const PageId copy = take();
  runner_.copy_page(page, copy);
  release(page);
  return copy;
}

void PageTable::release(PageId page) noexcept {
  if (--pages_[page].holders > 0) return;
  lowest_free_ = std::min(lowest_free_, page);
  has_garbage_ = true;
}

void PageTable::collect() noexcept {
  if (!has_garbage_) return;
  for (PageId id = lowest_free_; id < pages_.size(); ++id) {
    if (pages_[id].holders > 0 || !pages_[id].has_bytes) continue;
    runner_.remove_page(id);
    pages_[id].has_bytes = false;
  }
  has_garbage_ = false;
}

}  // namespace tokenmill
