#include "engine/page_table.h"

#include <algorithm>
#include <utility>

namespace tokenmill {

void PageTable::make_writable(HeldPages& held, size_t first, size_t end) {
  std::vector<PageId>& ids = held.ids;
  // Reserved first, so that a page is never taken and then lost.
  if (ids.capacity() < end) ids.reserve(2 * end);
  for (size_t place = first; place < end; ++place) {
    if (place == ids.size()) {
      ids.push_back(take());
    } else if (is_shared(ids[place])) {
      const PageId copy = take();
      try {
        pool_.copy(ids[place], copy);
      } catch (...) {
        release(copy);
        throw;
      }
      release(std::exchange(ids[place], copy));
    }
  }
}

void PageTable::share(const HeldPages& held) noexcept {
  for (size_t place = held.first; place < held.ids.size(); ++place) hold(held.ids[place]);
}

void PageTable::keep(HeldPages& held, size_t first, size_t end) noexcept {
  std::vector<PageId>& ids = held.ids;
  for (; ids.size() > end; ids.pop_back()) {
    if (ids.back() != kNoPage) release(ids.back());
  }
  held.first = std::min(held.first, ids.size());
  while (held.first < first) release(std::exchange(ids[held.first++], kNoPage));
}

// The lowest that is free, so that the pool's memory stays dense.
PageId PageTable::take() {
  while (lowest_free_ < pages_.size() && pages_[lowest_free_].holders > 0) ++lowest_free_;
  if (lowest_free_ == pages_.size()) pages_.emplace_back();
  Page& page = pages_[lowest_free_];
  if (!page.has_bytes) pool_.add(lowest_free_);
  page = {.holders = 1, .has_bytes = true};
  return lowest_free_;
}

void PageTable::fill(PageId page, size_t positions) noexcept {
  positions_ += positions - std::exchange(pages_[page].positions, positions);
}

void PageTable::release(PageId page) noexcept {
  if (--pages_[page].holders > 0) return;
  fill(page, 0);
  lowest_free_ = std::min(lowest_free_, page);
  has_garbage_ = true;
}

void PageTable::collect() noexcept {
  if (!has_garbage_) return;
  for (PageId id = lowest_free_; id < pages_.size(); ++id) {
    if (pages_[id].holders > 0 || !pages_[id].has_bytes) continue;
    pool_.remove(id);
    pages_[id].has_bytes = false;
  }
  has_garbage_ = false;
}

KvTables::KvTables(Runner& runner) : whole(runner.whole_pages()) {
  if (PagePool* pool = runner.windowed_pages()) windowed.emplace(*pool);
}

void KvTables::make_writable(HeldKv& held, size_t first, size_t end) {
  whole.make_writable(held.whole, first, end);
  if (windowed) windowed->make_writable(held.windowed, first, end);
}

void KvTables::share(const HeldKv& held) noexcept {
  whole.share(held.whole);
  if (windowed) windowed->share(held.windowed);
}

void KvTables::keep(HeldKv& held, size_t end) noexcept {
  whole.keep(held.whole, 0, end);
  if (windowed) windowed->keep(held.windowed, 0, end);
}

void KvTables::collect() noexcept {
  whole.collect();
  if (windowed) windowed->collect();
}

}  // namespace tokenmill
