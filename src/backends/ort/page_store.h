#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "backends/ort/cache_block.h"
#include "backends/ort/roles.h"
#include "model/runner.h"

namespace tokenmill::ort {

// One sequence's whole cache.
struct Page {
  std::shared_ptr<CacheBlock> block;  // null while it holds nothing
  size_t row = 0;
  size_t positions = 0;
  uint64_t last_step = 0;
};

// Keeps each page in a row of a block, and moves it when it grows or runs in other company.
class PageStore final : public PagePool {
 public:
  PageStore(const Roles& roles, size_t max_positions)
      : roles_(roles), max_positions_(max_positions) {}

  Page& operator[](PageId id) { return pages_[id]; }

  void add(PageId id) override;
  void remove(PageId id) noexcept override { pages_[id] = {}; }
  void copy(PageId from, PageId to) override;
  std::optional<size_t> exported_bytes(size_t positions) const override;
  void export_page(PageId id, size_t positions, const ByteSink& sink) const override;
  void import_page(PageId id, size_t positions, std::span<const std::byte> bytes) override;

  Tensor read(std::span<const PageId> ids, size_t positions, size_t layer, CachePart part) const;

  // A block whose rows are the steps' pages, in any order, with room for `end` positions. Nothing
  // is copied if they have one already.
  CacheBlock& gather(std::span<const SequenceStep> steps, size_t end);

 private:
  std::shared_ptr<CacheBlock> make_block(size_t rows, size_t first, size_t end) const;
  size_t vacant_row(const CacheBlock& block) const;

  const Roles& roles_;
  size_t max_positions_;
  std::vector<Page> pages_;
};

}  // namespace tokenmill::ort
