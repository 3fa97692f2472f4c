#include "engine/prefix_cache.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "engine/spans.h"

namespace tokenmill {

std::span<const EmbeddedSpan> PrefixCache::spans_in(const Prefix& prefix, size_t page) const {
  return spans_within(prefix.spans, page * page_size_, (page + 1) * page_size_);
}

PrefixCache::Key PrefixCache::next_key(const Prefix& prefix, const Path& path) const {
  const std::span tokens = prefix.tokens.subspan(path.size() * page_size_, page_size_);
  Key key = {path.empty() ? 0 : path.back()->number};
  key.insert(key.end(), tokens.begin(), tokens.end());
  if (path.empty()) {
    key.push_back(prefix.conditions.size());
    key.insert(key.end(), prefix.conditions.begin(), prefix.conditions.end());
  }
  // Parts of one span have one number, and their addresses tell them apart.
  for (const EmbeddedSpan& span : spans_in(prefix, path.size())) {
    key.insert(key.end(), {span.number, std::bit_cast<uintptr_t>(span.rows.get()), span.first,
                           std::min(end_of(span), (path.size() + 1) * page_size_)});
  }
  return key;
}

PrefixCache::Path PrefixCache::find(const Prefix& prefix) const {
  Path path;
  path.reserve(prefix.tokens.size() / page_size_);
  while (path.size() < prefix.tokens.size() / page_size_) {
    const auto entry = index_.find(next_key(prefix, path));
    if (entry == index_.end()) break;
    path.push_back(entry->second);
  }
  return path;
}

void PrefixCache::touch(const Path& path) noexcept {
  for (size_t depth = path.size(); depth-- > 0;) nodes_.splice(nodes_.begin(), nodes_, path[depth]);
}

size_t PrefixCache::restore(const Prefix& prefix, HeldKv& held, size_t positions) {
  const Path path = find(prefix);
  if (path.size() * page_size_ <= positions) return positions;
  HeldKv found;
  for (const Nodes::iterator& node : path) {
    found.whole.ids.push_back(node->whole);
    if (tables_.windowed) found.windowed.ids.push_back(node->windowed);
  }
  tables_.share(found);
  tables_.keep(held, 0);
  held = std::move(found);
  touch(path);
  return path.size() * page_size_;
}

void PrefixCache::store(const Prefix& prefix, const HeldKv& held) {
  if (idle_pages_ == 0) return;
  Path path = find(prefix);
  // A page whose windowed part is gone cannot be added, and so neither can those after it.
  while (path.size() < prefix.tokens.size() / page_size_ && path.size() >= held.windowed.first) {
    const size_t place = path.size();
    Nodes added = {{.number = ++nodes_made_,
                    .parent = path.empty() ? nullptr : &*path.back(),
                    .whole = held.whole.ids[place],
                    .windowed = tables_.windowed ? held.windowed.ids[place] : kNoPage,
                    .entry = {}}};
    const auto node = added.begin();
    if (const auto spans = spans_in(prefix, place); !spans.empty()) node->rows = spans[0].rows;
    node->entry = index_.emplace(next_key(prefix, path), node).first;
    nodes_.splice(nodes_.end(), added);
    path.push_back(node);
    tables_.whole.hold(node->whole);
    if (tables_.windowed) tables_.windowed->hold(node->windowed);
  }
  touch(path);
}

bool PrefixCache::is_idle(const Node& node) const {
  return !tables_.whole.is_shared(node.whole) ||
         (tables_.windowed && !tables_.windowed->is_shared(node.windowed));
}

void PrefixCache::shed(size_t pages) noexcept {
  const size_t idle =
      std::ranges::count_if(nodes_, [&](const Node& node) { return is_idle(node); });
  if (idle > 0) keep_idle(idle - std::min(idle, pages));
}

void PrefixCache::keep_idle(size_t pages) noexcept {
  size_t idle = 0;
  for (Node& node : nodes_) {
    const bool is_lost =
        (node.parent && node.parent->evicted) || (node.rows && node.rows->expired());
    node.evicted = is_lost || (is_idle(node) && ++idle > pages);
    if (!node.evicted) continue;
    index_.erase(node.entry);
    tables_.whole.release(node.whole);
    if (tables_.windowed) tables_.windowed->release(node.windowed);
  }
  nodes_.remove_if([](const Node& node) { return node.evicted; });
}

}  // namespace tokenmill
