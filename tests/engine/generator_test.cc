#include "engine/generator.h"

#include <functional>
#include <random>

#include "decode/candidates.h"
#include "support/expect_error.h"

namespace tokenmill {
namespace {

constexpr int32_t kVocab = 100;
constexpr int32_t kLength = 60;
constexpr size_t kMostBest = 16;

using Tokens = std::vector<int32_t>;

// A position's logits depend on its token alone, so greedy text soon repeats. Many are equal.
std::vector<float> logits_after(int32_t token) {
  std::minstd_rand random(token + 1);
  std::vector<float> logits(kVocab);
  for (float& logit : logits) logit = static_cast<float>(random() % 64) / 4 - 8;
  return logits;
}

class BigramRunner final : public Runner, PagePool {
 public:
  explicit BigramRunner(size_t max_best_count) : max_best_count_(max_best_count) {}

  RunnerLimits limits() const override {
    return {.page_size = 4,
            .max_step_tokens = 3,  // fewer than a draft has
            .max_positions = kLength,
            .vocab_size = kVocab,
            .max_best_count = max_best_count_};
  }
  PagePool& whole_pages() override { return *this; }
  Tensor read_cache(const KvPages&, size_t, size_t, CachePart) const override {
    throw std::logic_error("no test reads the cache");
  }
  AdapterPtr load_adapter(const Adapter&) const override { return nullptr; }

  void run(std::span<const SequenceStep> batch) override {
    if (std::exchange(fails_next, false)) fail("broken");
    for (const SequenceStep& step : batch) {
      tokens_run += step.tokens.size();
      max_graph_batch = step.max_graph_batch;
      auto logits = step.logits.begin();
      for (const int32_t token : step.tokens.last(step.logits.size() / kVocab)) {
        logits = std::ranges::copy(logits_after(token), logits).out;
        ++rows_copied;
      }
      if (step.best_count > 0) give_best(step);
    }
  }

  size_t tokens_run = 0;
  size_t rows_copied = 0;
  size_t best_count = 0;
  std::optional<size_t> max_graph_batch;
  bool fails_next = false;

 private:
  void add(PageId) override {}
  void remove(PageId) noexcept override {}
  void copy(PageId, PageId) override {}

  void give_best(const SequenceStep& step) {
    best_count = step.best_count;
    EXPECT_LE(best_count, max_best_count_);
    auto out = step.best.begin();
    std::vector<Candidate> best;
    for (const int32_t token : step.tokens.last(step.best.size() / best_count)) {
      find_best(logits_after(token), best_count, best);
      out = std::ranges::copy(best, out).out;
    }
  }

  size_t max_best_count_;
};

// A model, and a generator that has been given its prompt.
struct Session {
  Session(size_t max_best_count, const GeneratorParams& given, bool has_draft = false)
      : runner(new BigramRunner(max_best_count)),
        drafter(has_draft ? new BigramRunner(max_best_count) : nullptr),
        params(std::make_shared<GeneratorParams>(given)) {
    Config config;
    config.vocab_size = kVocab;
    config.context_length = params->search.max_length = kLength;
    // The best after the prompt, so that min_length has something to ban.
    std::vector<Candidate> best;
    find_best(logits_after(5), 2, best);
    if (given.search.min_length > 0) config.eos_token_ids = {best[0].token, best[1].token};
    std::unique_ptr<Model> draft;
    if (drafter) draft = std::make_unique<Model>(config, std::unique_ptr<Runner>(drafter), nullptr);
    generator.emplace(
        std::make_shared<Model>(config, std::unique_ptr<Runner>(runner), std::move(draft)), params);
    generator->append_tokens(Tokens{1, 2, 3, 4, 9, 8, 7, 5});
  }

  Tokens finish() {
    while (!generator->is_done()) generator->generate_next_token();
    Tokens all;
    for (size_t row = 0; row < generator->sequence_count(); ++row) {
      std::ranges::copy(generator->sequence(row), std::back_inserter(all));
    }
    return all;
  }

  BigramRunner* runner;
  BigramRunner* drafter;
  std::shared_ptr<GeneratorParams> params;
  std::optional<Generator> generator;
};

GeneratorParams searching(SearchOptions options) {
  GeneratorParams params;
  params.search = options;
  params.search.random_seed = 7;
  return params;
}

TEST(Best, ServeEveryPickThatNeedsNoMoreWithTheSameTokens) {
  const std::pair<SearchOptions, size_t> cases[] = {
      {{}, 1},
      {{.min_length = 30}, 3},
      {{.batch_size = 2, .top_k = 5, .top_p = 0.9F, .do_sample = true}, 5},
      {{.min_length = 20, .batch_size = 2, .top_k = 9, .temperature = 3, .do_sample = true}, 11},
      {{.top_k = 16, .do_sample = true}, 16},
      {{.top_k = 3, .repetition_penalty = 1.05F, .do_sample = true}, kMostBest},
      {{.no_repeat_ngram_size = 2}, kMostBest},
      {{.top_k = 17, .do_sample = true}, 0},
      {{.top_k = 0, .top_p = 0.5F, .do_sample = true}, 0},
      {{.repetition_penalty = 0.5F}, 0},
      {{.num_beams = 2}, 0}};
  for (const auto& [options, best_count] : cases) {
    Session best(kMostBest, searching(options));
    Session all(0, searching(options));
    EXPECT_EQ(best.finish(), all.finish()) << best_count;
    EXPECT_EQ(best.runner->best_count, best_count);
    EXPECT_EQ(best.runner->rows_copied, best_count > 0 ? 0 : all.runner->rows_copied);
    EXPECT_EQ(best.runner->tokens_run, all.runner->tokens_run);
  }
}

TEST(Best, GiveWayToLogitsOnceAPenaltyLeavesTooFew) {
  const auto params = searching({.top_k = 12, .repetition_penalty = 9, .do_sample = true});
  Session best(kMostBest, params);
  Session all(0, params);
  EXPECT_EQ(best.finish(), all.finish());
  EXPECT_EQ(best.runner->tokens_run, all.runner->tokens_run + 1);
  EXPECT_LT(best.runner->rows_copied, all.runner->rows_copied);
}

TEST(Best, ServeDraftsAndTheirVerification) {
  for (const bool has_draft : {false, true}) {
    GeneratorParams params = searching({.top_k = 2, .do_sample = true});
    const Tokens expected = Session(0, params).finish();
    params.speculative.ngram_size = has_draft ? 0 : 2;
    params.speculative.min_adaptive_k = 4;
    Session session(kMostBest, params, has_draft);
    EXPECT_EQ(session.finish(), expected);
    EXPECT_GT(session.generator->speculation_stats().accepted, 0);
    EXPECT_EQ(session.runner->rows_copied + (has_draft ? session.drafter->rows_copied : 0), 0);
  }
}

TEST(Best, GiveWayAtAnyTokenToACallerWhoNeedsMore) {
  const std::function<void(Session&)> changes[] = {
      [](Session& session) {
        const int32_t last = session.generator->sequence(0).back();
        EXPECT_TRUE(std::ranges::equal(session.generator->logits(), logits_after(last)));
      },
      [](Session& session) { session.generator->set_logits(logits_after(0)); },
      [](Session& session) { session.params->search.top_k = 40; },
      [](Session& session) { session.params->search.top_k = 9; },
      [](Session& session) { session.params->search.repetition_penalty = 0.5F; }};
  GeneratorParams params = searching({.top_k = 2, .do_sample = true});
  params.speculative.min_adaptive_k = 4;
  for (const auto& change : changes) {
    for (int count = 0; count < 12; ++count) {
      const auto text_of = [&](Session session) {
        for (int token = 0; token < count; ++token) session.generator->generate_next_token();
        if (count % 2 == 1) session.generator->make_logits_pending();
        change(session);
        return session.finish();
      };
      ASSERT_EQ(text_of({kMostBest, params, true}), text_of({0, params})) << count;
    }
  }
}

TEST(Best, CostACallerWhoReadsLogitsOneTokenOnce) {
  Session session(kMostBest, {});
  session.runner->fails_next = true;
  EXPECT_TRUE(fails_with("broken", [&] { session.generator->logits(); }));
  for (int token = 0; token < 5; ++token) {
    const int32_t last = session.generator->sequence(0).back();
    EXPECT_TRUE(std::ranges::equal(session.generator->logits(), logits_after(last)));
    session.generator->generate_next_token();
  }
  EXPECT_EQ(session.runner->tokens_run, 8 + 1 + 4);
}

TEST(Graphs, TakeTheirLimitFromTheParams) {
  GeneratorParams params;
  EXPECT_EQ(Session(0, params).runner->max_graph_batch, std::nullopt);
  params.max_graph_batch = 3;
  EXPECT_EQ(Session(0, params).runner->max_graph_batch, 3);
}

}  // namespace
}  // namespace tokenmill
