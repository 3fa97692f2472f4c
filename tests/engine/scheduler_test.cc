#include "engine/scheduler.h"

#include <deque>
#include <functional>
#include <map>
#include <numeric>
#include <random>
#include <thread>

#include "support/expect_error.h"

namespace tokenmill {
namespace {

constexpr int32_t kPoison = 999;
constexpr size_t kVocab = 1000;
constexpr size_t kWindow = 6;
constexpr size_t kShortContext = 700;

struct NumberPages final : PagePool, std::map<PageId, std::vector<int32_t>> {
  void add(PageId page) override { EXPECT_TRUE(emplace(page, 4).second); }
  void remove(PageId page) noexcept override { EXPECT_EQ(erase(page), 1); }
  void copy(PageId from, PageId to) override { at(to) = at(from); }
};

// Its KV is the tokens themselves: a hundredfold under an adapter, and negated in the long regime.
// Its first logit is the sum of all that a position sees, and its second the sum of a window.
class SummingRunner final : public Runner {
 public:
  RunnerLimits limits() const override {
    return {.page_size = 4,
            .max_step_tokens = 10,
            .max_positions = 1000,
            .vocab_size = kVocab,
            .window = kWindow,
            .short_context = kShortContext};
  }
  PagePool& whole_pages() override { return pages; }
  PagePool* windowed_pages() override { return &windowed; }
  Tensor read_cache(const KvPages&, size_t, size_t, CachePart) const override {
    throw std::logic_error("no test reads the cache");
  }
  AdapterPtr load_adapter(const Adapter&) const override {
    return std::make_shared<LoadedAdapter>();
  }

  void run(std::span<const SequenceStep> batch) override {
    before_step();
    steps.emplace_back();
    for (const SequenceStep& step : batch) {
      if (step.tokens[0] == kPoison) fail("poison");
      steps.back().push_back(step.tokens.size());
      for (size_t i = 0; i < step.tokens.size(); ++i) run_token(step, i);
    }
  }

  NumberPages pages;
  NumberPages windowed;
  std::vector<std::vector<size_t>> steps;  // the sizes of each one's sequences
  std::function<void()> before_step = [] {};

 private:
  void run_token(const SequenceStep& step, size_t index) {
    const int32_t value =
        step.tokens[index] * (step.adapters.empty() ? 1 : 100) * (step.long_rotary ? -1 : 1);
    const size_t last = step.first_position + index;
    const auto store_and_sum = [&](NumberPages& pool, std::span<const PageId> ids, size_t first) {
      pool.at(ids[last / 4])[last % 4] = value;
      int32_t sum = 0;
      for (size_t at = first; at <= last; ++at) sum += pool.at(ids[at / 4])[at % 4];
      return static_cast<float>(sum);
    };
    const float sums[] = {
        store_and_sum(pages, step.pages.whole, 0),
        store_and_sum(windowed, step.pages.windowed, last + 1 - std::min(kWindow, last + 1))};
    const size_t from_end = (step.tokens.size() - index) * kVocab;
    if (from_end <= step.logits.size()) std::ranges::copy(sums, step.logits.last(from_end).begin());
  }
};

using Steps = std::vector<std::vector<size_t>>;

class Scheduling : public testing::Test {
 protected:
  explicit Scheduling(size_t idle_tokens = 0, size_t budget_tokens = SIZE_MAX)
      : scheduler(std::unique_ptr<Runner>(&runner), idle_tokens, budget_tokens) {}

  Sequence counting_to(int32_t last) {
    std::vector<int32_t> tokens(last);
    std::iota(tokens.begin(), tokens.end(), 1);
    Sequence sequence(scheduler);
    sequence.append(tokens);
    return sequence;
  }

  std::vector<float> logits(Sequence& sequence, size_t count = 1, size_t column = 0) {
    std::vector<float> result(count * kVocab);
    const Scheduler::Request request{&sequence, result};
    scheduler.run({&request, 1}, cancelled);
    for (size_t row = 0; row < count; ++row) result[row] = result[row * kVocab + column];
    result.resize(count);
    return result;
  }

  SummingRunner& runner = *new SummingRunner;
  Scheduler scheduler;
  std::atomic<bool> cancelled = false;
};

TEST_F(Scheduling, ChunksAPromptAndTakesPagesAsItGrows) {
  {
    Sequence sequence = counting_to(21);
    EXPECT_EQ(logits(sequence, 3), (std::vector<float>{190, 210, 231}));
    EXPECT_EQ(runner.steps, (Steps{{10}, {10}, {1}}));
    EXPECT_EQ(runner.pages.size(), 6);
  }
  EXPECT_TRUE(runner.pages.empty());
}

TEST_F(Scheduling, TruncatingFreesPagesAndRecomputesNothingThatIsHeld) {
  Sequence sequence = counting_to(10);
  logits(sequence);
  sequence.truncate(3);
  EXPECT_EQ(runner.pages.size(), 1);
  sequence.append(std::vector{100, 200});
  EXPECT_EQ(logits(sequence)[0], 306);
  EXPECT_EQ(runner.steps, (Steps{{10}, {2}}));
}

TEST_F(Scheduling, ACopySharesPagesUntilItWrites) {
  Sequence first = counting_to(6);
  logits(first);
  Sequence second = first;
  first.append(std::vector{100});
  second.append(std::vector{200});
  EXPECT_EQ(logits(first)[0], 121);
  EXPECT_EQ(logits(second)[0], 221);
  EXPECT_EQ(logits(first)[0], 121);
  EXPECT_EQ(runner.pages.size(), 3);
}

TEST_F(Scheduling, WindowedPagesStopGrowingAndOnlyADeepRewindReplays) {
  Sequence sequence = counting_to(600);
  const auto window_sum = [&] { return logits(sequence, 1, 1)[0]; };
  EXPECT_EQ(window_sum(), 595 + 596 + 597 + 598 + 599 + 600);
  EXPECT_EQ(runner.pages.size(), 150);
  EXPECT_LT(runner.windowed.size(), 40);
  for (size_t length = 599; length > 400; --length) {
    Sequence copy = sequence;
    copy.truncate(length);
    runner.steps.clear();
    ASSERT_EQ(logits(copy, 1, 1)[0], 6 * length - 15);
    if (length > 500) {
      ASSERT_EQ(runner.steps, (Steps{{1}}));
    }
  }
  sequence.truncate(0);
  EXPECT_TRUE(runner.windowed.empty());
}

TEST_F(Scheduling, CrossingTheShortContextEitherWayReplays) {
  Sequence sequence = counting_to(kShortContext);
  const float sum = 700 * 701 / 2.0F;
  EXPECT_EQ(logits(sequence)[0], sum);
  sequence.append(std::vector{1, 2});
  EXPECT_EQ(logits(sequence)[0], -(sum + 3));
  sequence.truncate(kShortContext);
  EXPECT_EQ(logits(sequence)[0], sum);
}

TEST_F(Scheduling, TokensKeepTheAdaptersThatTheyFirstRanWith) {
  Sequence sequence = counting_to(3);
  logits(sequence);
  sequence.append(std::vector{4});
  sequence.set_adapters({scheduler.load_adapter({})});
  EXPECT_EQ(logits(sequence)[0], 406);
  sequence.forget_from(0);
  EXPECT_EQ(logits(sequence)[0], 406);
  sequence.truncate(1);
  sequence.append(std::vector{2});
  EXPECT_EQ(logits(sequence)[0], 201);
}

TEST_F(Scheduling, DecodingGoesBeforePrefill) {
  Sequence prompt = counting_to(15);
  Sequence single = counting_to(1);
  float sums[2][kVocab];
  const Scheduler::Request requests[] = {{&prompt, sums[0]}, {&single, sums[1]}};
  scheduler.run(requests, cancelled);
  EXPECT_EQ(runner.steps, (Steps{{1, 9}, {6}}));
  EXPECT_EQ(sums[0][0], 120);
}

TEST_F(Scheduling, ADraftGoesBeforeAnOlderPrefill) {
  Sequence prompt = counting_to(15);
  Sequence drafted = counting_to(3);
  float sums[4 * kVocab];
  const Scheduler::Request requests[] = {{&prompt, std::span(sums).first(kVocab)},
                                         {&drafted, std::span(sums).subspan(kVocab)}};
  scheduler.run(requests, cancelled);
  EXPECT_EQ(runner.steps, (Steps{{3, 7}, {8}}));
}

TEST_F(Scheduling, InASingleStepEachRequestFailsByItself) {
  Sequence sound = counting_to(2);
  Sequence poisoned(scheduler);
  poisoned.append(std::vector{kPoison});
  float sums[2][kVocab];
  const Scheduler::Request requests[] = {{&poisoned, sums[0]}, {&sound, sums[1]}};
  const auto failures = scheduler.step(requests, {}, SIZE_MAX, SIZE_MAX);
  EXPECT_TRUE(failures[0] && !failures[1]);
  EXPECT_EQ(sums[1][0], 3);
}

class Budgeting : public Scheduling {
 protected:
  static constexpr size_t kBudget = 48;

  Budgeting() : Scheduling(16, kBudget) {}
};

TEST_F(Budgeting, AllSequencesFinishAndTheirPagesStayWithinIt) {
  constexpr int32_t kEnd = 30;
  std::deque<Sequence> sequences;
  for (int32_t first = 1; first <= 5; ++first) {
    sequences.emplace_back(scheduler).append(std::vector(3 * first, first));
  }
  std::vector<float> sums(sequences.size() * kVocab);
  size_t most_pages = 0;
  runner.before_step = [&] { most_pages = std::max(most_pages, runner.pages.size()); };
  while (!sequences.empty()) {
    std::vector<Scheduler::Request> requests;
    requests.reserve(sequences.size());
    for (Sequence& sequence : sequences) {
      requests.push_back({&sequence, std::span(sums).subspan(requests.size() * kVocab, kVocab)});
    }
    scheduler.step(requests, {}, SIZE_MAX, SIZE_MAX);
    for (const Scheduler::Request& request : requests) {
      const std::span tokens = request.sequence->tokens();
      if (request.sequence->due_tokens() > 0) continue;
      ASSERT_EQ(request.logits[0], std::accumulate(tokens.begin(), tokens.end(), 0));
      request.sequence->append(std::vector{7});
    }
    if (sequences.front().tokens().size() > kEnd) sequences.pop_front();
  }
  // Each sequence's last page may be nearly empty.
  EXPECT_LE(most_pages, kBudget / 4 + 5);
  EXPECT_LT(runner.steps.size(), 110);
}

TEST_F(Budgeting, ARestingSequenceGivesWayAndAnIdleOneCannotHoldOthersUp) {
  Sequence resting = counting_to(40);
  logits(resting);
  Sequence* offered = &resting;
  Sequence next(scheduler);
  next.append(std::vector(10, 5));
  float sums[kVocab];
  const Scheduler::Request request{&next, sums};
  scheduler.step(
      {&request, 1}, [&] { return std::exchange(offered, nullptr); }, SIZE_MAX, SIZE_MAX);
  EXPECT_EQ(sums[0], 50);
  EXPECT_EQ(resting.due_tokens(), 40);

  Sequence too_long = counting_to(100);
  EXPECT_EQ(logits(too_long)[0], 5050);
}

TEST_F(Scheduling, ResumesAfterACancelOrAFailure) {
  Sequence sequence = counting_to(25);
  runner.before_step = [&] { cancelled = true; };
  EXPECT_TRUE(fails_with("terminated", [&] { logits(sequence); }));
  cancelled = false;
  runner.before_step = [] { fail("broken"); };
  EXPECT_TRUE(fails_with("broken", [&] { logits(sequence); }));
  runner.before_step = [] {};
  EXPECT_EQ(logits(sequence)[0], 325);
  EXPECT_EQ(runner.steps, (Steps{{10}, {10}, {5}}));
}

TEST_F(Scheduling, OneCallersFailureIsNotAnothers) {
  runner.before_step = [] { std::this_thread::sleep_for(std::chrono::microseconds(200)); };
  const auto keep_running = [this](int32_t token) {
    for (int turn = 0; turn < 100; ++turn) {
      Sequence sequence(scheduler);
      sequence.append({&token, 1});
      EXPECT_EQ(bool{fails_with("poison", [&] { logits(sequence); })}, token == kPoison);
    }
  };
  const std::jthread callers[] = {std::jthread(keep_running, 1), std::jthread(keep_running, 2),
                                  std::jthread(keep_running, kPoison)};
}

TEST_F(Scheduling, CallersOnSeveralThreadsShareStepsAndGetTheirOwnResults) {
  runner.before_step = [] { std::this_thread::sleep_for(std::chrono::microseconds(200)); };
  {
    std::vector<std::jthread> callers;
    for (const int32_t token : {1, 2, 3, 4}) {
      callers.emplace_back([this, token] {
        Sequence sequence(scheduler);
        for (int32_t count = 1; count <= 100; ++count) {
          sequence.append({&token, 1});
          EXPECT_EQ(logits(sequence)[0], count * token);
        }
      });
    }
  }
  EXPECT_LT(runner.steps.size(), 400);
  EXPECT_TRUE(runner.pages.empty());
}

TEST_F(Scheduling, GuessesKeepTheirKvOnlyWhileTheTextAgrees) {
  Sequence sequence = counting_to(7);
  logits(sequence);
  sequence.keep_as_guesses(4);
  sequence.append(std::vector{4});
  EXPECT_TRUE(sequence.confirm_guess());
  sequence.append(std::vector{100});
  EXPECT_FALSE(sequence.confirm_guess());
  EXPECT_EQ(logits(sequence)[0], 110);
  EXPECT_EQ(runner.steps, (Steps{{7}, {1}}));
  sequence.append(std::vector{5});
  EXPECT_FALSE(sequence.confirm_guess());
}

class Prefixes : public Scheduling {
 protected:
  Prefixes() : Scheduling(40) {}

  // The tokens that had to run for the logits of a new sequence.
  size_t cost_of(const std::vector<int32_t>& tokens, const std::vector<AdapterPtr>& adapters = {}) {
    Sequence sequence(scheduler);
    sequence.set_adapters(adapters);
    sequence.append(tokens);
    runner.steps.clear();
    EXPECT_EQ(logits(sequence)[0],
              std::reduce(tokens.begin(), tokens.end()) * (adapters.empty() ? 1 : 100));
    size_t cost = 0;
    for (const auto& step : runner.steps) cost += step[0];
    return cost;
  }
};

TEST_F(Prefixes, AreFoundInWholePagesAndOnlyAfterTheSameTokens) {
  EXPECT_EQ(cost_of({1, 2, 3, 4, 5, 6, 7, 8, 9}), 9);
  EXPECT_EQ(cost_of({1, 2, 3, 4, 5, 6, 7, 8, 0, 0}), 2);
  EXPECT_EQ(cost_of({1, 2, 3, 4, 5, 6, 7, 8}), 4) << "the last token runs for its logits";
  EXPECT_EQ(cost_of({1, 2, 3, 4, 5, 6, 7, 0, 9}), 5);
  EXPECT_EQ(cost_of({5, 6, 7, 8, 9}), 5);
}

TEST_F(Prefixes, BelongToTheirAdapters) {
  const std::vector tokens = {1, 2, 3, 4, 5};
  const AdapterPtr adapter = scheduler.load_adapter({});
  EXPECT_EQ(cost_of(tokens), 5);
  EXPECT_EQ(cost_of(tokens, {adapter}), 5);
  EXPECT_EQ(cost_of(tokens, {adapter}), 1);
  EXPECT_EQ(cost_of(tokens, {scheduler.load_adapter({})}), 5);
  EXPECT_EQ(cost_of(tokens), 1);
}

TEST_F(Prefixes, CountAgainstTheBudgetOnlyWhenIdleAndTheOldestGoFirst) {
  {
    Sequence live = counting_to(101);
    logits(live);
    EXPECT_EQ(cost_of({live.tokens().begin(), live.tokens().end()}), 1);
  }
  EXPECT_EQ(runner.pages.size(), 10);
  EXPECT_EQ(cost_of(std::vector(25, 7)), 25);
  EXPECT_EQ(cost_of(std::vector(25, 8)), 25);
  EXPECT_EQ(cost_of(std::vector(25, 8)), 1);
  EXPECT_EQ(cost_of(std::vector(25, 7)), 9);
  EXPECT_EQ(runner.pages.size(), 10);
}

TEST_F(Prefixes, NeverChangeAResultOrLetWindowsGrow) {
  std::mt19937 random(1);
  std::deque<Sequence> sequences(3, Sequence(scheduler));
  for (int turn = 0; turn < 300; ++turn) {
    Sequence& sequence = sequences[random() % 3];
    if (random() % 3 == 0 || sequence.tokens().size() > 750)
      sequence.truncate(random() % 3 * random() % 400);
    sequence.append(std::vector<int32_t>(1 + random() % 90, random() % 8 == 0 ? 2 : 1));
    const std::span tokens = sequence.tokens();
    const size_t column = random() % 2;
    const std::span seen =
        tokens.last(column == 0 ? tokens.size() : std::min(kWindow, tokens.size()));
    const int sign = tokens.size() > kShortContext ? -1 : 1;
    ASSERT_EQ(logits(sequence, 1, column)[0], sign * std::reduce(seen.begin(), seen.end())) << turn;
    ASSERT_LT(runner.windowed.size(), 3 * 36 + 10);
  }
  sequences.clear();
  EXPECT_LE(runner.pages.size(), 10);
}

}  // namespace
}  // namespace tokenmill
