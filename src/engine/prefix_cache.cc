#include "engine/prefix_cache.h"

#include <utility>

namespace tokenmill {

PrefixCache::Key PrefixCache::next_key(const Prefix& prefix, const Path& path) const {
  const std::span tokens = prefix.tokens.subspan(path.size() * page_size_, page_size_);
  Key key = {path.empty() ? 0 : path.back()->number};
  key.insert(key.end(), tokens.begin(), tokens.end());
  if (path.empty()) key.insert(key.end(), prefix.conditions.begin(), prefix.conditions.end());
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
    node->entry = index_.emplace(next_key(prefix, path), node).first;
    nodes_.splice(nodes_.end(), added);
    path.push_back(node);
    tables_.whole.hold(node->whole);
    if (tables_.windowed) tables_.windowed->hold(node->windowed);
  }
  touch(path);
}

void PrefixCache::trim() noexcept {
  size_t idle = 0;
  for (Node& node : nodes_) {
    const bool is_idle = !tables_.whole.is_shared(node.whole) ||
                         (tables_.windowed && !tables_.windowed->is_shared(node.windowed));
    node.evicted = (node.parent && node.parent->evicted) || (is_idle && ++idle > idle_pages_);
    if (!node.evicted) continue;
    index_.erase(node.entry);
    tables_.whole.release(node.whole);
    if (tables_.windowed) tables_.windowed->release(node.windowed);
  }
  nodes_.remove_if([](const Node& node) { return node.evicted; });
}

}  // namespace tokenmill
