#include "backends/cuda/step.h"

#include <algorithm>
#include <bit>

#include "backends/cuda/launch_plans.h"
#include "backends/cuda/packed_matrix.h"
#include "base/team.h"

namespace tokenmill::cuda {
namespace {

constexpr size_t kAlignment = 256;
// Room for the pages of a million positions, before the buffers have to grow.
constexpr size_t kListBytes = size_t{1} << 19;

std::vector<int> angle_starts(const Transformer& model) {
  std::vector<int> starts = {0};
  for (const Rotary& rotary : model.rotaries) {
    starts.push_back(starts.back() + 2 * static_cast<int>(rotary.tables.cos->columns()));
  }
  return starts;
}

size_t answer_count(const SequenceStep& step, size_t vocab_size) {
  return step.best.empty() ? step.logits.size() / vocab_size : step.best.size() / step.best_count;
}

}  // namespace

void RowSet::append(int rows, std::span<const AdapterPtr> adapters) {
  if (runs.empty() || !std::ranges::equal(runs.back().adapters, adapters))
    runs.push_back({0, adapters});
  runs.back().count += rows;
  count += rows;
}

void RowSet::pad_to_bucket() { append(bucket_of(count) - count, runs.back().adapters); }

Step::Step(const Gpu& gpu, const Transformer& model, const KvCache& kv)
    : gpu_(gpu),
      kv_(kv),
      shape_(model.shape),
      embedding_(model.embedding),
      embedding_scale_(model.embedding_scale),
      rotaries_(model.rotaries),
      angle_starts_(angle_starts(model)),
      residual_stride_(static_cast<int>(round_up(shape_.hidden_size, kRowPadding))),
      capacity_(bytes(model)),
      host_(gpu.allocate_on_host(capacity_)),
      card_(gpu.allocate(capacity_)) {}

size_t Step::bytes(const Transformer& model) {
  const size_t row = round_up(model.shape.hidden_size, kRowPadding) + angle_starts(model).back();
  return kMaxStepTokens * row * sizeof(float) + kListBytes;
}

void Step::describe(std::span<const SequenceStep> batch) {
  rows_ = {};
  sources_.clear();
  tokens_.clear();
  answers_.clear();
  picked_.clear();
  pages_.clear();
  for (const SequenceStep& step : batch) {
    const size_t count = step.tokens.size();
    for (size_t i = 0; i < count; ++i) {
      sources_.emplace_back(step, i);
      tokens_.push_back(
          {static_cast<int>(step.first_position + i), static_cast<int>(pages_.size())});
    }
    for (size_t page = 0; page * kPageSize < step.first_position + count; ++page) {
      pages_.push_back(kv_.page(step.pages, page));
    }
    const size_t wanted = answer_count(step, shape_.vocab_size);
    for (size_t row = 0; row < wanted; ++row) {
      answers_.push_back({&step, row});
      picked_.push_back(static_cast<int>(tokens_.size() - wanted + row));
    }
    rows_.append(static_cast<int>(count), step.adapters);
  }
  single_tokens_ = tokens_.size() == batch.size();
  rows_.pad_to_bucket();
  tokens_.resize(rows_.count, {-1, 0});
  picked_.resize(round_up(rows_.count, kFewRows));
}

// Those that see the most positions go first, so that the last blocks to run are short.
void Step::cut_into_tiles(std::span<const SequenceStep> batch) {
  tiles_.clear();
  if (single_tokens_ || rows_.count <= kFewRows) return;
  const int group = static_cast<int>(shape_.heads / shape_.kv_heads);
  const int each = tiled_queries(head_width_of(shape_.head_size));
  for (int first_row = 0; const SequenceStep& step : batch) {
    const int count = static_cast<int>(step.tokens.size());
    for (int first = 0; first < count * group; first += each) {
      tiles_.push_back({first_row, first, std::min(each, count * group - first)});
    }
    first_row += count;
  }
  std::ranges::sort(tiles_, std::greater(), [&](const QueryTile& tile) {
    return tokens_[tile.first_row].position + tile.first_query / group;
  });
}

void Step::make_room() {
  size_t end = 0;
  const auto after = [&](size_t bytes) { return end += round_up(bytes, kAlignment); };
  const size_t rows = tokens_.size();
  offsets_ = {.angles = after(rows * residual_stride_ * sizeof(float)),
              .tokens = after(rows * angle_starts_.back() * sizeof(float)),
              .picked = after(std::span(tokens_).size_bytes()),
              .pages = after(std::span(picked_).size_bytes()),
              .tiles = after(std::span(pages_).size_bytes()),
              .end = after(std::span(tiles_).size_bytes())};
  if (end <= capacity_) return;
  host_ = gpu_.allocate_on_host(end + kListBytes);
  card_ = gpu_.allocate(end + kListBytes);
  capacity_ = end + kListBytes;
}

void Step::write_row(size_t row) const {
  const std::span values(host_.data<float>() + row * residual_stride_, residual_stride_);
  const size_t used = row < sources_.size() ? shape_.hidden_size : 0;
  std::ranges::fill(values.subspan(used), 0);
  if (used == 0) return;
  sources_[row].read_embedding(embedding_.get(), embedding_scale_, values.first(used));
  float* angles =
      reinterpret_cast<float*>(host_.data() + offsets_.angles) + row * angle_starts_.back();
  for (const Rotary& rotary : rotaries_) {
    sources_[row].read_angles(rotary, angles);
    angles += 2 * rotary.tables.cos->columns();
  }
}

void Step::upload(std::span<const SequenceStep> batch) {
  describe(batch);
  cut_into_tiles(batch);
  make_room();
  const auto write = [&](size_t offset, const auto& items) {
    std::ranges::copy(std::as_bytes(std::span(items)), host_.data() + offset);
  };
  write(offsets_.tokens, tokens_);
  write(offsets_.picked, picked_);
  write(offsets_.pages, pages_);
  write(offsets_.tiles, tiles_);
  // Waking a thread takes as long as some rows do.
  Team team(std::min(host_threads(), ceil_div(tokens_.size(), kFewRows)));
  team.for_each(tokens_.size(), [&](size_t row, size_t) { write_row(row); });
  gpu_.copy(card_.data(), host_.data(), offsets_.end);
}

RowSet Step::answer_rows(size_t first, size_t count) const {
  RowSet rows = {.picked = on_card<int>(offsets_.picked) + first};
  for (const Answer& answer : answers().subspan(first, count))
    rows.append(1, answer.step->adapters);
  rows.pad_to_bucket();
  return rows;
}

std::vector<uint64_t> Step::key() const {
  std::vector<uint64_t> key = {std::bit_cast<uintptr_t>(card_.data()), single_tokens_};
  const auto add = [&](const RowSet& rows) {
    key.push_back(rows.runs.size());
    for (const auto& [count, adapters] : rows.runs) {
      key.insert(key.end(), {static_cast<uint64_t>(count), adapters.size()});
      for (const AdapterPtr& adapter : adapters) key.push_back(adapter->number());
    }
  };
  add(rows_);
  if (!answers_.empty()) add(answer_rows(0, std::min<size_t>(answers_.size(), kFewRows)));
  return key;
}

Rows<const float> Step::angles(size_t rotary) const {
  return {on_card<float>(offsets_.angles) + angle_starts_[rotary], angle_starts_.back()};
}

}  // namespace tokenmill::cuda
