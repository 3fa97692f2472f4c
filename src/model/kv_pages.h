#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <utility>
#include <vector>

#include "base/arithmetic.h"
#include "model/runner.h"
#include "model/transformer.h"

// What the backends with paged KV have in common.
namespace tokenmill {

// Layers with a sliding window have pages of their own, which can go while the others' stay.
class KvLayers {
 public:
  struct Place {
    bool windowed;
    size_t index;  // among the layers of its kind
  };

  explicit KvLayers(const Transformer& model) {
    for (const Layer& layer : model.layers) {
      const bool windowed = layer.window > 0 && layer.window < max_positions(model);
      places_.push_back({windowed, counts_[windowed]++});
      if (windowed) window_ = std::max(window_, layer.window);
    }
  }

  Place operator[](size_t layer) const { return places_[layer]; }
  size_t count(bool windowed) const { return counts_[windowed]; }
  size_t window() const { return window_; }  // the widest, or 0

 private:
  std::vector<Place> places_;
  size_t counts_[2] = {};
  size_t window_ = 0;
};

// The bytes of KV pages. They are taken a slab at a time, and go back once a slab has no page in
// use.
template <class Memory>
class SlabPool final : public PagePool {
 public:
  using Copy = std::function<void(const std::byte* from, size_t bytes, std::byte* to)>;

  struct Backend {
    std::function<Memory(size_t bytes)> allocate;
    Copy copy;
    Copy transfer;  // to or from the host, and done when it returns
    // Blanks the later positions of a page on the host.
    std::function<void(std::span<std::byte> page, size_t kept_positions)> erase;
  };

  SlabPool(size_t page_bytes, size_t slab_bytes, Backend backend)
      : page_bytes_(page_bytes),
        slab_pages_(ceil_div(slab_bytes, std::max<size_t>(page_bytes, 1))),
        backend_(std::move(backend)) {}

  void add(PageId id) override {
    slabs_.resize(std::max(slabs_.size(), id / slab_pages_ + 1));
    Slab& slab = slabs_[id / slab_pages_];
    if (slab.pages_in_use == 0 && page_bytes_ > 0)
      slab.memory = backend_.allocate(slab_pages_ * page_bytes_);
    ++slab.pages_in_use;
  }

  void remove(PageId id) noexcept override {
    Slab& slab = slabs_[id / slab_pages_];
    if (--slab.pages_in_use == 0) slab.memory = {};
  }

  void copy(PageId from, PageId to) override {
    if (page_bytes_ > 0) backend_.copy(page(from), page_bytes_, page(to));
  }

  std::optional<size_t> exported_bytes(size_t /*positions*/) const override { return page_bytes_; }

  void export_page(PageId id, size_t positions, const ByteSink& sink) const override {
    if (page_bytes_ == 0) return;
    std::vector<std::byte> bytes(page_bytes_);
    backend_.transfer(page(id), page_bytes_, bytes.data());
    backend_.erase(bytes, positions);
    sink(bytes);
  }

  void import_page(PageId id, size_t /*positions*/, std::span<const std::byte> bytes) override {
    if (page_bytes_ > 0) backend_.transfer(bytes.data(), page_bytes_, page(id));
  }

  std::byte* page(PageId id) const {
    return slabs_[id / slab_pages_].memory.data() + id % slab_pages_ * page_bytes_;
  }
  size_t page_bytes() const { return page_bytes_; }

 private:
  struct Slab {
    Memory memory;
    size_t pages_in_use = 0;
  };

  size_t page_bytes_;  // 0 where no layer has this kind of page
  size_t slab_pages_;
  Backend backend_;
  std::vector<Slab> slabs_;
};

// As RunnerLimits has it.
inline size_t short_context(const Transformer& model) {
  const auto found = std::ranges::find_if(
      model.rotaries, [](const Rotary& rotary) { return rotary.long_tables.has_value(); });
  return found == model.rotaries.end() ? SIZE_MAX : found->tables.cos->rows();
}

}  // namespace tokenmill
