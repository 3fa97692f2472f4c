#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "engine/page_table.h"
#include "model/media_encoder.h"

namespace tokenmill {

// Full KV pages, found again by the tokens that lead up to them. It holds each page that it knows,
// and lets go of the least recently used once too many have no other holder.
class PrefixCache {
 public:
  struct Prefix {
    // What else decided the KV, such as the rotary regime and the adapters, and the salt.
    std::vector<uint64_t> conditions;
    std::span<const int32_t> tokens;
    std::span<const EmbeddedSpan> spans = {};  // which may go on past the tokens
  };

  PrefixCache(KvTables& tables, size_t page_size, size_t idle_pages)
      : tables_(tables), page_size_(page_size), idle_pages_(idle_pages) {}

  // Gives `held` the pages of the longest known start of the prefix, if that has more than
  // `positions`. Returns the positions that it has then.
  size_t restore(const Prefix& prefix, HeldKv& held, size_t positions);
  // Remembers the full pages of the prefix.
  void store(const Prefix& prefix, const HeldKv& held);
  void trim() noexcept { keep_idle(idle_pages_); }
  // Lets go of that many of the pages that nobody else holds.
  void shed(size_t pages) noexcept;

 private:
  // The parent's number, the page's tokens, for a first page the conditions, and the page's spans.
  using Key = std::vector<uint64_t>;

  struct Node;
  using Nodes = std::list<Node>;
  using Index = std::map<Key, Nodes::iterator>;

  struct Node {
    uint64_t number;
    const Node* parent;
    PageId whole;
    PageId windowed;
    Index::iterator entry;
    // Of a span in the page. Once its rows are gone, nobody can ask for the page again.
    std::optional<std::weak_ptr<const float[]>> rows = std::nullopt;
    bool evicted = false;
  };

  using Path = std::vector<Nodes::iterator>;

  std::span<const EmbeddedSpan> spans_in(const Prefix& prefix, size_t page) const;
  Key next_key(const Prefix& prefix, const Path& path) const;
  Path find(const Prefix& prefix) const;
  void touch(const Path& path) noexcept;
  bool is_idle(const Node& node) const;
  void keep_idle(size_t pages) noexcept;

  KvTables& tables_;
  size_t page_size_;
  size_t idle_pages_;
  Nodes nodes_;  // the latest used first, which puts a page before all that follow from it
  Index index_;
  uint64_t nodes_made_ = 0;
};

}  // namespace tokenmill
