#include "backends/ort/page_store.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/arithmetic.h"
#include "base/error.h"

namespace tokenmill::ort {
namespace {

void move_page(Page& page, std::shared_ptr<CacheBlock> block, size_t row) {
  if (page.block) block->copy_row(*page.block, page.row, row, page.positions);
  page.block = std::move(block);
  page.row = row;
}

}  // namespace

void PageStore::add(PageId id) {
  if (id >= pages_.size()) pages_.resize(id + 1);
}

// Twice the room that is needed, so that a position is copied once on average. What has not been
// written takes no memory.
std::shared_ptr<CacheBlock> PageStore::make_block(size_t rows, size_t first, size_t end) const {
  constexpr size_t kGranule = 64;
  const size_t room = std::min(round_up(2 * end + 1, kGranule), max_positions_);
  const size_t capacity =
      roles_.fixed_positions > 0 ? roles_.fixed_positions : std::max(room, roles_.min_capacity);
  return std::make_shared<CacheBlock>(roles_.cache, rows, capacity, first);
}

// The number of rows if there is none.
size_t PageStore::vacant_row(const CacheBlock& block) const {
  std::vector<bool> taken(block.rows());
  for (const Page& page : pages_) {
    if (page.block.get() == &block) taken[page.row] = true;
  }
  return std::find(taken.begin(), taken.end(), false) - taken.begin();
}

void PageStore::copy(PageId from, PageId to) {
  pages_[to] = {};
  Page page = pages_[from];
  if (page.block) {
    // A beam that forks takes the row of one that was dropped, so the batch stays in its block.
    const size_t row = vacant_row(*page.block);
    if (row < page.block->rows()) {
      move_page(page, page.block, row);
    } else {
      move_page(page, make_block(1, page.positions, page.positions), 0);
    }
  }
  pages_[to] = std::move(page);
}

std::optional<size_t> PageStore::exported_bytes(size_t positions) const {
  return CacheBlock::row_bytes(roles_.cache, positions);
}

void PageStore::export_page(PageId id, size_t positions, const ByteSink& sink) const {
  for (const auto piece : pages_[id].block->pieces(pages_[id].row, positions)) sink(piece);
}

void PageStore::import_page(PageId id, size_t positions, std::span<const std::byte> bytes) {
  pages_[id] = {.block = make_block(1, positions, positions), .positions = positions};
  for (const auto piece : pages_[id].block->pieces(0, positions)) {
    std::ranges::copy(bytes.first(piece.size()), piece.begin());
    bytes = bytes.subspan(piece.size());
  }
}

Tensor PageStore::read(std::span<const PageId> ids, size_t positions, size_t layer,
                       CachePart part) const {
  using Kind = CacheTensor::Kind;
  const Kind kind = part == CachePart::kKeys ? Kind::kKeys : Kind::kValues;
  const auto tensor = std::ranges::find_if(roles_.cache, [&](const CacheTensor& candidate) {
    return candidate.layer == layer &&
           (candidate.kind == kind || candidate.kind == Kind::kKeysAndValues);
  });
  if (tensor == roles_.cache.end()) fail("layer {} has no keys and values", layer);
  const size_t index = tensor - roles_.cache.begin();
  if (positions == 0) return make_block(1, 0, 0)->read(index, 0, 0, 0);
  const Page& page = pages_[ids[0]];
  if (positions > page.positions) {
    fail("the cache holds {} positions, and {} were asked for", page.positions, positions);
  }
  const bool is_second = tensor->kind == Kind::kKeysAndValues && kind == Kind::kValues;
  return page.block->read(index, is_second ? 1 : 0, page.row, positions);
}

CacheBlock& PageStore::gather(std::span<const SequenceStep> steps, size_t end) {
  const size_t first = std::ranges::max(steps, {}, &SequenceStep::first_position).first_position;
  CacheBlock* current = pages_[steps[0].pages.whole[0]].block.get();
  const auto is_there = [&](const SequenceStep& step) {
    return pages_[step.pages.whole[0]].block.get() == current;
  };
  if (current != nullptr && current->rows() == steps.size() && current->fits(first, end) &&
      std::ranges::all_of(steps, is_there)) {
    return *current;
  }
  const std::shared_ptr<CacheBlock> block = make_block(steps.size(), first, end);
  std::set<std::shared_ptr<CacheBlock>> left;
  for (size_t row = 0; row < steps.size(); ++row) {
    Page& page = pages_[steps[row].pages.whole[0]];
    if (page.block && page.block->rows() > 1) left.insert(page.block);
    move_page(page, block, row);
  }
  // Or else each row that ends would keep a whole batch's memory.
  for (Page& page : pages_) {
    if (!left.contains(page.block)) continue;
    move_page(page, make_block(1, page.positions, page.positions), 0);
  }
  return *block;
}

}  // namespace tokenmill::ort
