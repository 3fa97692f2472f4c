#include "backends/ort/ort_runner.h"

#include <algorithm>
#include <cstdint>
#include <tuple>
#include <utility>
#include <vector>

#include "backends/ort/decoder.h"
#include "backends/ort/page_store.h"
#include "backends/ort/providers.h"
#include "base/error.h"

namespace tokenmill::ort {
namespace {

// A graph projects every token of a step, so this bounds its logits: 300 MB for 150,000 tokens.
constexpr size_t kMaxStepTokens = 512;

// Past this length a LongRoPE graph rotates with other tables, and the cached keys no longer fit.
// The lengths are those of the published models, as GenAI has them.
size_t rotary_limit(const Config& config) {
  if (config.type == "phi3" || config.type == "phimoe") return 4096;
  return config.type == "phi3small" ? 8192 : SIZE_MAX;
}

size_t max_positions(const Config& config, const Roles& roles) {
  const size_t context = config.context_length;
  return roles.fixed_positions > 0 ? std::min(context, roles.fixed_positions) : context;
}

class OrtRunner final : public Runner, PagePool {
 public:
  explicit OrtRunner(const Config& config)
      : decoder_(config),
        roles_(decoder_.roles()),
        limits_{.page_size = max_positions(config, roles_),
                .max_step_tokens = kMaxStepTokens,
                .max_positions = max_positions(config, roles_),
                .vocab_size = static_cast<size_t>(config.vocab_size),
                .can_truncate = !roles_.has_state},
        rotary_limit_(rotary_limit(config)),
        pages_(roles_, limits_.max_positions) {}

  const Signature& signature() const { return decoder_.signature(); }
  RunnerLimits limits() const override { return limits_; }

  PagePool& whole_pages() override { return *this; }
  void add(PageId page) override { pages_.add(page); }
  void remove(PageId page) noexcept override { pages_[page] = {}; }
  void copy(PageId from, PageId to) override { pages_.copy(from, to); }

  Tensor read_cache(const KvPages& pages, size_t positions, size_t layer,
                    CachePart part) const override {
    return pages_.read(pages.whole, positions, layer, part);
  }

  AdapterPtr load_adapter(const Adapter&) const override {
    throw Unsupported("this backend takes no adapters");
  }

  void run(std::span<const SequenceStep> batch) override {
    decoding_.clear();
    for (const SequenceStep& step : batch) {
      if (roles_.takes_batches && step.tokens.size() == 1 && step.first_position > 0 &&
          !decoder_.has_own_bindings(step)) {
        prepare(step);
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
      SequenceStep start = step;
      start.tokens = step.tokens.first(step.tokens.size() + 1 - step.logits.size() / row);
      start.logits = step.logits.first(row);
      run_alone(start);
      step.tokens = step.tokens.subspan(start.tokens.size());
      step.first_position = end_of(start);
      step.logits = step.logits.subspan(row);
    }
    prepare(step);
    run_together({&step, 1});
  }

  // Joining sequences into a batch copies their caches, which pays only if they stay together. So
  // those are joined that shared their last step too: the rows or beams of one generator do, and
  // generators that drift past each other on several threads do not.
  void run_in_groups(std::span<SequenceStep> steps) {
    const auto group_of = [&](const SequenceStep& step) {
      const Page& page = page_of(step);
      return std::tuple(page.last_step, page.past_rotary_limit,
                        roles_.takes_ragged_batches ? 0 : step.first_position);
    };
    std::ranges::sort(steps, {}, group_of);
    while (!steps.empty()) {
      const size_t count = std::ranges::equal_range(steps, group_of(steps[0]), {}, group_of).size();
      run_together(steps.first(count));
      steps = steps.subspan(count);
    }
  }

  // Notes the step's tokens, and leaves its page with exactly the positions before them.
  void prepare(const SequenceStep& step) {
    Page& page = page_of(step);
    const size_t first = step.first_position;
    page.tokens.resize(first);
    page.tokens.insert(page.tokens.end(), step.tokens.begin(), step.tokens.end());
    const bool past_limit = end_of(step) > rotary_limit_;
    if (first == 0 || past_limit != page.past_rotary_limit || page.positions < first) {
      page.block = nullptr;
      page.positions = 0;
      page.past_rotary_limit = past_limit;
      if (first > 0) replay(step);
    }
    page.positions = first;
  }

  // Computes an empty page again from its tokens. The graph chooses its rotary tables by the length
  // at the end of a run, so past the limit the first run has to pass it too.
  void replay(const SequenceStep& step) {
    const Page& page = page_of(step);
    while (page.positions < step.first_position) {
      const size_t count = page.past_rotary_limit && page.positions == 0
                               ? rotary_limit_ + 1
                               : std::min(kMaxStepTokens, step.first_position - page.positions);
      SequenceStep part{std::span(page.tokens).subspan(page.positions, count),
                        page.positions,
                        step.pages,
                        {},
                        step.extra_inputs};
      run_together({&part, 1});
    }
  }

  void run_together(std::span<SequenceStep> steps) {
    CacheBlock& block = pages_.gather(steps);
    std::ranges::sort(steps, {}, [&](const SequenceStep& step) { return page_of(step).row; });
    decoder_.run(steps, block);
    for (const SequenceStep& step : steps) page_of(step).positions = end_of(step);
  }

  Decoder decoder_;
  const Roles& roles_;
  RunnerLimits limits_;
  size_t rotary_limit_;
  PageStore pages_;
  uint64_t step_count_ = 0;
  std::vector<SequenceStep> decoding_;
};

}  // namespace

std::string require_runtime(const SessionOptions& session) {
  check_providers(session);
  return library().version;
}

LoadedGraph load_graph(const Config& config) {
  auto runner = std::make_unique<OrtRunner>(config);
  Signature signature = runner->signature();
  return {std::move(runner), std::move(signature)};
}

}  // namespace tokenmill::ort
