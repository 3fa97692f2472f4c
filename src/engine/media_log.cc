#include "engine/media_log.h"

#include <algorithm>
#include <utility>

#include "base/arithmetic.h"
#include "base/error.h"
#include "engine/spans.h"

namespace tokenmill {
namespace {

const float* row_at(const EmbeddedSpan& span, size_t position, size_t width) {
  return span.rows.get() + (position - span.first) * width;
}

GridPosition on_grid(size_t start, size_t row, size_t column) {
  return {static_cast<int32_t>(start), static_cast<int32_t>(start + row),
          static_cast<int32_t>(start + column)};
}

}  // namespace

void MediaLog::append(const EncodedPrompt& prompt, size_t first) {
  if (!prompt.spans.empty() && width_ == 0) fail("the decoder takes only ids, not embeddings");
  for (EmbeddedSpan span : prompt.spans) {
    span.first += first;
    EmbeddedSpan* last = spans_.empty() ? nullptr : &spans_.back();
    if (last != nullptr && last->number == span.number && end_of(*last) == span.first &&
        row_at(*last, span.first, width_) == span.rows.get()) {
      last->count += span.count;
    } else if (span.count > 0) {
      spans_.push_back(std::move(span));
    }
  }
  const Turn& now = turn_at(first);
  Turn next{first, prompt.memory ? prompt.memory : now.memory,
            prompt.adapter ? prompt.adapter : now.adapter};
  if (next.memory != now.memory || next.adapter != now.adapter) turns_.push_back(std::move(next));
}

void MediaLog::truncate(size_t length) noexcept {
  while (!spans_.empty() && spans_.back().first >= length) spans_.pop_back();
  if (!spans_.empty() && end_of(spans_.back()) > length) {
    spans_.back().count = length - spans_.back().first;
  }
  while (!turns_.empty() && turns_.back().first >= length) turns_.pop_back();
}

EncodedPrompt MediaLog::slice(size_t first, size_t end) const {
  const Turn& turn = turn_at(end - 1);
  EncodedPrompt prompt{.tokens = {}, .memory = turn.memory, .adapter = turn.adapter};
  for (const EmbeddedSpan& span : spans_within(spans_, first, end)) {
    const size_t from = std::max(first, span.first);
    EmbeddedSpan& part = prompt.spans.emplace_back(span);
    part.first = from - first;
    part.count = std::min(end, end_of(span)) - from;
    part.rows = {span.rows, row_at(span, from, width_)};
  }
  return prompt;
}

const MediaLog::Turn& MediaLog::turn_at(size_t position) const {
  static const Turn kNone;
  const auto next = std::ranges::upper_bound(turns_, position, {}, &Turn::first);
  return next == turns_.begin() ? kNone : next[-1];
}

size_t MediaLog::end_of_turn(size_t position) const {
  const auto next = std::ranges::upper_bound(turns_, position, {}, &Turn::first);
  return next == turns_.end() ? SIZE_MAX : next->first;
}

void MediaLog::qualify(PrefixCache::Prefix& prefix) const {
  // Every position depends on a memory, which is seldom used twice.
  const size_t shared = memory() == nullptr ? end_of_turn(0) : 0;
  prefix.tokens = prefix.tokens.first(std::min(prefix.tokens.size(), shared));
  prefix.spans = spans_;
  if (const AdapterPtr& adapter = turn_at(0).adapter)
    prefix.conditions.push_back(adapter->number());
}

void MediaLog::describe(SequenceStep& step) {
  if (spans_.empty() && turns_.empty()) return;
  const size_t first = step.first_position;
  const size_t end = first + step.tokens.size();
  step.memory = memory();
  if (!spans_within(spans_, first, end).empty()) {
    list_embeddings(first, end);
    step.embeddings = embeddings_;
  }
  if (std::ranges::any_of(spans_within(spans_, 0, end), &EmbeddedSpan::grid_width)) {
    list_grid_positions(first, end, grid_positions_);
    step.grid_positions = grid_positions_;
  }
  if (const AdapterPtr& adapter = turn_at(first).adapter) {
    adapters_ = {adapter};
    adapters_.insert(adapters_.end(), step.adapters.begin(), step.adapters.end());
    step.adapters = adapters_;
  }
}

void MediaLog::list_embeddings(size_t first, size_t end) {
  embeddings_.assign(end - first, nullptr);
  for (const EmbeddedSpan& span : spans_within(spans_, first, end)) {
    for (size_t at = std::max(first, span.first); at < std::min(end, end_of(span)); ++at) {
      embeddings_[at - first] = row_at(span, at, width_);
    }
  }
}

// An image's tokens share a time, and count rows and columns from it. Text goes on from the
// largest.
void MediaLog::list_grid_positions(size_t first, size_t end,
                                   std::vector<GridPosition>& positions) const {
  positions.clear();
  size_t at = first;
  size_t saved = 0;  // by how much the images so far hold text's positions back
  const auto list_text_up_to = [&](size_t stop) {
    for (; at < stop; ++at) positions.push_back(on_grid(at - saved, 0, 0));
  };
  for (const EmbeddedSpan& span : spans_within(spans_, 0, end)) {
    const size_t width = span.grid_width;
    if (width == 0) continue;
    list_text_up_to(span.first);
    for (; at < std::min(end, end_of(span)); ++at) {
      const size_t cell = at - span.first;
      positions.push_back(on_grid(span.first - saved, cell / width, cell % width));
    }
    saved += span.count - std::max(ceil_div(span.count, width), std::min(span.count, width));
  }
  list_text_up_to(end);
}

}  // namespace tokenmill
