#include "backends/ort/ort_runner.h"

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "backends/ort/decoder.h"
#include "backends/ort/page_store.h"
#include "backends/ort/providers.h"

namespace tokenmill::ort {
namespace {

// A graph projects every token of a step, so this bounds its logits: 300 MB for 150,000 tokens.
constexpr size_t kMaxStepTokens = 512;

RunnerLimits limits_of(const Config& config, const Roles& roles) {
  size_t positions = config.context_length;
  if (roles.fixed_positions > 0) positions = std::min(positions, roles.fixed_positions);
  // A first step that passes the short context by itself wastes no work on filler.
  const size_t long_start = roles.needs_filler ? roles.short_context + 1 : 0;
  return {.page_size = positions,
          .max_step_tokens = std::max(kMaxStepTokens, long_start),
          .max_positions = positions,
          .vocab_size = static_cast<size_t>(config.vocab_size),
          .can_truncate = !roles.has_state,
          .short_context = roles.short_context,
          .embedding_size = roles.embedding_size};
}

SequenceStep part_of(SequenceStep step, size_t first, size_t count) {
  const auto cut = [&](auto& each_token) {
    if (!each_token.empty()) each_token = each_token.subspan(first, count);
  };
  cut(step.tokens);
  cut(step.embeddings);
  cut(step.grid_positions);
  step.first_position += first;
  return step;
}

class OrtRunner final : public Runner {
 public:
  OrtRunner(const Config& config, const RotarySwitch& rotary)
      : decoder_(config, rotary),
        roles_(decoder_.roles()),
        limits_(limits_of(config, roles_)),
        pages_(roles_, limits_.max_positions) {}

  const Signature& signature() const { return decoder_.signature(); }
  RunnerLimits limits() const override { return limits_; }

  PagePool& whole_pages() override { return pages_; }

  Tensor read_cache(const KvPages& pages, size_t positions, size_t layer,
                    CachePart part) const override {
    return pages_.read(pages.whole, positions, layer, part);
  }

  AdapterPtr load_adapter(const Adapter& adapter) const override {
    return decoder_.load_adapter(adapter);
  }

  void run(std::span<const SequenceStep> batch) override {
    decoding_.clear();
    for (const SequenceStep& step : batch) {
      if (roles_.takes_batches && step.tokens.size() == 1 && step.first_position > 0 &&
          !decoder_.needs_own_run(step)) {
        decoding_.push_back(step);
      } else {
        run_alone(step);
      }
    }
    run_in_groups(decoding_);
    ++step_count_;
    for (const SequenceStep& step : batch) page_of(step).last_step = step_count_;
  }

 private:
  Page& page_of(const SequenceStep& step) { return pages_[step.pages.whole[0]]; }

  // A graph that projects only its last token takes a run for each row of logits.
  void run_alone(SequenceStep step) {
    const size_t row = limits_.vocab_size;
    while (roles_.last_logits_only && step.logits.size() > row) {
      const size_t count = step.tokens.size() + 1 - step.logits.size() / row;
      SequenceStep start = part_of(step, 0, count);
      start.logits = step.logits.first(row);
      run_together({&start, 1});
      step = part_of(step, count, step.tokens.size() - count);
      step.logits = step.logits.subspan(row);
    }
    run_together({&step, 1});
  }

  // Joining sequences into a batch copies their caches, which pays only if they stay together. So
  // those are joined that shared their last step too: the rows or beams of one generator do, and
  // generators that drift past each other on several threads do not.
  bool can_join(const SequenceStep& one, const SequenceStep& other) {
    return page_of(one).last_step == page_of(other).last_step &&
           one.long_rotary == other.long_rotary && one.memory == other.memory &&
           std::ranges::equal(one.adapters, other.adapters) &&
           (roles_.takes_ragged_batches || one.first_position == other.first_position);
  }

  void run_in_groups(std::span<SequenceStep> steps) {
    while (!steps.empty()) {
      const std::span<SequenceStep> others = std::ranges::partition(
          steps.subspan(1), [&](const SequenceStep& step) { return can_join(steps[0], step); });
      run_together(steps.first(steps.size() - others.size()));
      steps = others;
    }
  }

  void run_together(std::span<SequenceStep> steps) {
    for (const SequenceStep& step : steps) {
      Page& page = page_of(step);
      page.positions = step.first_position;
      if (page.positions == 0) page.block = nullptr;  // so that its state starts as zeros
    }
    CacheBlock& block = pages_.gather(steps, decoder_.end_of_run(steps));
    std::ranges::sort(steps, {}, [&](const SequenceStep& step) { return page_of(step).row; });
    decoder_.run(steps, block);
    for (const SequenceStep& step : steps) page_of(step).positions = end_of(step);
  }

  Decoder decoder_;
  const Roles& roles_;
  RunnerLimits limits_;
  PageStore pages_;
  uint64_t step_count_ = 0;
  std::vector<SequenceStep> decoding_;
};

}  // namespace

std::string require_runtime(const SessionOptions& session) {
  check_providers(session);
  return library().version;
}

LoadedGraph load_graph(const Config& config, const RotarySwitch& rotary) {
  auto runner = std::make_unique<OrtRunner>(config, rotary);
  Signature signature = runner->signature();
  return {std::move(runner), std::move(signature)};
}

}  // namespace tokenmill::ort
