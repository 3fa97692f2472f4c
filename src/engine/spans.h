#pragma once

#include <algorithm>
#include <cstddef>
#include <span>

#include "model/media_encoder.h"

namespace tokenmill {

inline size_t end_of(const EmbeddedSpan& span) { return span.first + span.count; }

// Whether the spans are in order, and among the tokens.
inline bool spans_fit(const EncodedPrompt& prompt) {
  size_t end = 0;
  for (const EmbeddedSpan& span : prompt.spans) {
    if (span.first < end) return false;
    end = end_of(span);
  }
  return end <= prompt.tokens.size();
}

// Those that have any of the positions from `first` up to `end`.
inline std::span<const EmbeddedSpan> spans_within(std::span<const EmbeddedSpan> spans, size_t first,
                                                  size_t end) {
  const auto from = std::ranges::upper_bound(spans, first, {}, end_of);
  return {from, std::ranges::lower_bound(from, spans.end(), end, {}, &EmbeddedSpan::first)};
}

}  // namespace tokenmill
