#include "engine/media_log.h"

#include <algorithm>
#include <array>
#include <map>
#include <random>

#include "engine/scheduler.h"
#include "support/expect_error.h"

namespace tokenmill {
namespace {

constexpr size_t kVocab = 8;
constexpr size_t kPage = 4;
constexpr size_t kWidth = 2;
constexpr int32_t kPlaceholder = -1;

struct Sound final : CrossMemory {
  explicit Sound(uint32_t given) : value(given) {}
  uint32_t value;
};

// All that may decide one position's KV.
struct Cell {
  float embedding;
  GridPosition position;
  const LoadedAdapter* adapter;
};

uint32_t mix(uint32_t before, const Cell& cell, const CrossMemory* memory) {
  const auto [time, row, column] = cell.position;
  for (const uint32_t part : {static_cast<uint32_t>(cell.embedding), static_cast<uint32_t>(time),
                              static_cast<uint32_t>(row), static_cast<uint32_t>(column),
                              cell.adapter ? static_cast<uint32_t>(cell.adapter->number()) + 1 : 0,
                              memory ? static_cast<const Sound*>(memory)->value : 0}) {
    before = (before * 251 + part) % 16'777'213;  // exact as a float
  }
  return before;
}

// A position's KV, and its first logit, is a digest of every cell up to it.
class DigestRunner final : public Runner, PagePool {
 public:
  explicit DigestRunner(const RunnerLimits& limits) : limits_(limits) {}

  RunnerLimits limits() const override { return limits_; }
  PagePool& whole_pages() override { return *this; }
  Tensor read_cache(const KvPages&, size_t, size_t, CachePart) const override {
    throw std::logic_error("no test reads the cache");
  }
  AdapterPtr load_adapter(const Adapter&) const override { return nullptr; }

  void run(std::span<const SequenceStep> batch) override {
    for (const SequenceStep& step : batch) {
      steps.push_back(step.tokens.size());
      const auto kv = [&](size_t at) {
        return &pages.at(step.pages.whole[at / kPage])[at % kPage];
      };
      for (size_t i = 0, at = step.first_position; i < step.tokens.size(); ++i, ++at) {
        *kv(at) = mix(at == 0 ? 0 : *kv(at - 1), cell_of(step, i), step.memory);
        if (!step.logits.empty()) step.logits[0] = static_cast<float>(*kv(at));
      }
    }
  }

  std::map<PageId, std::array<uint32_t, kPage>> pages;
  std::vector<size_t> steps;

 private:
  void add(PageId page) override { pages[page] = {}; }
  void remove(PageId page) noexcept override { pages.erase(page); }
  void copy(PageId from, PageId to) override { pages.at(to) = pages.at(from); }

  static Cell cell_of(const SequenceStep& step, size_t i) {
    const float* row = step.embeddings.empty() ? nullptr : step.embeddings[i];
    const auto at = static_cast<int32_t>(step.first_position + i);
    return {row ? row[kWidth - 1] : static_cast<float>(step.tokens[i]),
            step.grid_positions.empty() ? GridPosition{at, at, at} : step.grid_positions[i],
            step.adapters.empty() ? nullptr : step.adapters[0].get()};
  }

  RunnerLimits limits_;
};

constexpr RunnerLimits kLimits = {.page_size = kPage,
                                  .max_step_tokens = 10,
                                  .max_positions = 1000,
                                  .vocab_size = kVocab,
                                  .embedding_size = kWidth};

// `before` tokens of text, an image whose rows count up from `first_value`, and two more tokens.
EncodedPrompt picture(size_t before, size_t count, float first_value, size_t grid_width = 0) {
  auto rows = std::make_shared<float[]>(count * kWidth);
  for (size_t i = 0; i < count; ++i) rows[i * kWidth + kWidth - 1] = first_value++;
  EncodedPrompt prompt{std::vector(before + count + 2, 1), {{before, count, rows, grid_width}}};
  std::fill_n(&prompt.tokens[before], count, kPlaceholder);
  return prompt;
}

// A sequence, and beside it what each of its positions should be.
struct Followed {
  void append(const EncodedPrompt& prompt) {
    sequence.append(prompt);
    const LoadedAdapter* adapter = prompt.adapter  ? prompt.adapter.get()
                                   : cells.empty() ? nullptr
                                                   : cells.back().adapter;
    const auto memory = prompt.memory || memories.empty() ? prompt.memory : memories.back();
    int32_t start = 0;
    for (size_t i = 0; i < prompt.tokens.size(); ++i) {
      const EmbeddedSpan* span = prompt.tokens[i] < 0 ? prompt.spans.data() : nullptr;
      const auto cell = static_cast<int32_t>(span ? i - span->first : 0);
      const auto width = static_cast<int32_t>(span ? span->grid_width : 0);
      if (cell == 0 || width == 0) start = next_position();
      cells.push_back(
          {span ? span->rows[cell * kWidth + kWidth - 1] : float(prompt.tokens[i]),
           {start, start + (width ? cell / width : 0), start + (width ? cell % width : 0)},
           adapter});
      memories.push_back(memory);
    }
  }

  void truncate(size_t length) {
    sequence.truncate(length);
    cells.resize(length);
    memories.resize(length);
  }

  int32_t next_position() const {
    int32_t next = 0;
    for (const Cell& cell : cells) {
      next = std::max({next, cell.position.row + 1, cell.position.column + 1});
    }
    return next;
  }

  float expected() const {
    uint32_t digest = 0;
    for (const Cell& cell : cells) digest = mix(digest, cell, memories.back().get());
    return static_cast<float>(digest);
  }

  Sequence sequence;
  std::vector<Cell> cells = {};
  std::vector<std::shared_ptr<const CrossMemory>> memories = {};
};

struct Engine {
  explicit Engine(const RunnerLimits& limits = kLimits, size_t idle_tokens = 200)
      : runner(*new DigestRunner(limits)),
        scheduler(std::unique_ptr<Runner>(&runner), idle_tokens) {}

  float digest(Sequence& sequence) {
    float logits[kVocab] = {};
    const Scheduler::Request request{&sequence, logits};
    scheduler.run({&request, 1}, std::atomic(false));
    return logits[0];
  }

  // How many of its tokens came from the prefix cache.
  size_t run_alone(const EncodedPrompt& prompt) {
    Followed followed{Sequence(scheduler)};
    followed.append(prompt);
    EXPECT_EQ(digest(followed.sequence), followed.expected());
    return followed.sequence.found();
  }

  DigestRunner& runner;
  Scheduler scheduler;
};

TEST(Media, AnyAppendsRewindsAndForksGiveTheResultOfAFreshRun) {
  RunnerLimits replaying = kLimits;
  replaying.can_truncate = false;
  RunnerLimits switching = kLimits;
  switching.short_context = 30;
  const AdapterPtr adapters[] = {std::make_shared<LoadedAdapter>(),
                                 std::make_shared<LoadedAdapter>()};
  for (const RunnerLimits& limits : {kLimits, replaying, switching}) {
    Engine engine(limits);
    // Few, so that the prefix cache often has their like.
    std::vector prompts = {EncodedPrompt{{1}},
                           EncodedPrompt{{1, 1, 2, 3, 4}},
                           picture(5, 6, 10),
                           picture(5, 6, 20),
                           picture(5, 6, 10, 3),
                           picture(0, 12, 30, 4),
                           picture(1, 10, 40, 2),
                           picture(5, 6, 10),
                           picture(5, 6, 10),
                           EncodedPrompt{{1, 1, 2, 3, 4}},
                           EncodedPrompt{{1, 1, 2, 3, 4}}};
    for (uint32_t i = 0; i < 2; ++i) {
      prompts[7 + i].adapter = adapters[i];
      prompts[9 + i].memory = std::make_shared<Sound>(i + 1);
    }
    std::mt19937 random(1);
    auto followed = std::make_unique<Followed>(Sequence(engine.scheduler));
    for (int turn = 0; turn < 1500; ++turn) {
      const size_t length = followed->cells.size();
      if (length > 60 || random() % 2 == 0) followed->truncate(random() % (length + 1) / 2);
      followed->append(prompts[random() % prompts.size()]);
      if (random() % 4 == 0) followed = std::make_unique<Followed>(*followed);
      ASSERT_EQ(engine.digest(followed->sequence), followed->expected()) << turn;
    }
  }
}

TEST(Media, ASliceGoesBackWhereverItWasCut) {
  Engine engine;
  EncodedPrompt prompt = picture(3, 12, 10, 4);
  prompt.adapter = std::make_shared<LoadedAdapter>();
  for (size_t cut = 0; cut < prompt.tokens.size(); ++cut) {
    Followed followed{Sequence(engine.scheduler)};
    followed.append(prompt);
    Sequence& sequence = followed.sequence;
    const EncodedPrompt rest = sequence.slice(cut, prompt.tokens.size());
    sequence.truncate(cut);
    sequence.append(rest);
    EXPECT_EQ(engine.digest(sequence), followed.expected()) << cut;
  }
}

TEST(Media, StepsAreNotCutAtAnImage) {
  Engine engine;
  engine.run_alone(picture(3, 12, 10, 4));
  EXPECT_EQ(engine.runner.steps, (std::vector<size_t>{10, 7}));
}

TEST(Media, OnlyTheSameImageSharesItsKvAndTheTextBeforeAnyDoes) {
  Engine engine;
  const EncodedPrompt first = picture(9, 10, 10);
  EXPECT_EQ(engine.run_alone(first), 0);
  EXPECT_EQ(engine.run_alone(first), 20);
  EXPECT_EQ(engine.run_alone(picture(9, 10, 50)), 8);
  // Other values, at the address of the first.
  EncodedPrompt later = first;
  later.spans[0] = {9, 10, first.spans[0].rows};
  const_cast<float&>(first.spans[0].rows[kWidth - 1]) = 99;
  EXPECT_EQ(engine.run_alone(later), 8);
}

TEST(Media, TheCacheLetsGoOfAnImageThatIsGoneAndKeepsNoSound) {
  Engine engine;
  for (int i = 0; i < 20; ++i) engine.run_alone(picture(9, 10, 10));
  engine.run_alone({.tokens = std::vector(20, 1), .memory = std::make_shared<Sound>(1)});
  EXPECT_EQ(engine.runner.pages.size(), 2);
}

TEST(Media, APlaceholderNeedsItsSpanAndASpanARunnerThatTakesIt) {
  Engine engine;
  EncodedPrompt prompt = picture(1, 4, 10);
  prompt.spans[0].count = 3;
  Sequence sequence(engine.scheduler);
  sequence.append(prompt);
  EXPECT_TRUE(fails_with("-1 is outside the vocabulary", [&] { engine.digest(sequence); }));

  RunnerLimits only_ids = kLimits;
  only_ids.embedding_size = 0;
  Engine plain(only_ids);
  EXPECT_TRUE(fails_with("takes only ids", [&] { Sequence(plain.scheduler).append(prompt); }));
}

}  // namespace
}  // namespace tokenmill
