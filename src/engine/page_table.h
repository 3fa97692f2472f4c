#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "model/runner.h"

namespace tokenmill {

// One sequence's pages of one pool, by their place in it.
struct HeldPages {
  std::vector<PageId> ids;
  size_t first = 0;  // those before it were given back, and are kNoPage
};

// Counts the holders of each page of a pool, and has the pool keep bytes for those that have any.
// While the runner is in a step, `make_writable` and `collect` must wait.
class PageTable {
 public:
  explicit PageTable(PagePool& pool) : pool_(pool) {}

  PagePool& pool() const { return pool_; }

  // Sees that `held` has pages at the places [first, end), and that nobody else holds those.
  void make_writable(HeldPages& held, size_t first, size_t end);
  // For a copy of another holder's list.
  void share(const HeldPages& held) noexcept;
  // Gives back the pages outside the places [first, end).
  void keep(HeldPages& held, size_t first, size_t end) noexcept;

  void hold(PageId page) noexcept { ++pages_[page].holders; }
  void release(PageId page) noexcept;
  bool is_shared(PageId page) const { return pages_[page].holders > 1; }

  // The page now has that many positions.
  void fill(PageId page, size_t positions) noexcept;
  // Of all the pages that are held, each counted once.
  size_t positions() const { return positions_; }

  // Has the pool drop the pages that lost their last holder.
  void collect() noexcept;

 private:
  struct Page {
    uint32_t holders = 0;
    bool has_bytes = false;
    size_t positions = 0;
  };

  PageId take();

  PagePool& pool_;
  std::vector<Page> pages_;
  size_t positions_ = 0;
  PageId lowest_free_ = 0;  // or lower
  bool has_garbage_ = false;
};

struct HeldKv {
  HeldPages whole;
  HeldPages windowed;

  KvPages ids() const { return {whole.ids, windowed.ids}; }
};

// A runner's one or two tables, with the calls that treat both alike.
struct KvTables {
  explicit KvTables(Runner& runner);

  PageTable& of(bool is_windowed) { return is_windowed ? *windowed : whole; }
  void make_writable(HeldKv& held, size_t first, size_t end);
  void share(const HeldKv& held) noexcept;
  void keep(HeldKv& held, size_t end) noexcept;
  void collect() noexcept;

  PageTable whole;
  std::optional<PageTable> windowed;
};

}  // namespace tokenmill
