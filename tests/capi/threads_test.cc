// These mean most under the thread sanitizer.

#include <gtest/gtest.h>
#include <pthread.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <ctime>
#include <functional>
#include <latch>
#include <set>
#include <thread>
#include <vector>

#include "capi/throws_with.h"
#include "capi/tiny_model.h"

namespace {

using tiny::Tokens;

Tokens prompt_of(size_t length) {
  Tokens prompt(length);
  for (size_t i = 0; i < length; ++i) prompt[i] = (i * i + length) % tiny::kVocabSize;
  return prompt;
}

std::unique_ptr<OgaModel> model_with_threads(const std::string& count) {
  const auto config = OgaConfig::Create(tiny::folder());
  const std::string options = R"({"session_options": {"intra_op_num_threads": )" + count + "}}";
  config->Overlay((R"({"model": {"decoder": )" + options + "}}").c_str());
  return OgaModel::Create(*config);
}

TEST(Threads, FourGeneratorsOnOneModelGetTheirSoloTexts) {
  constexpr size_t kThreads = 4;
  constexpr size_t kPromptLengths[kThreads] = {1, 7, 40, 300};  // the last takes two steps
  const auto model = model_with_threads("2");
  const auto text = [&](size_t index) {
    const size_t length = kPromptLengths[index];
    return tiny::complete(*model, prompt_of(length), length + 60);
  };
  std::vector<Tokens> solo(kThreads);
  for (size_t index = 0; index < kThreads; ++index) solo[index] = text(index);
  ASSERT_GT(std::set(solo[0].begin(), solo[0].end()).size(), 5) << "the text says too little";

  std::latch start(kThreads);
  std::vector<std::jthread> threads(kThreads);
  for (size_t index = 0; index < kThreads; ++index) {
    threads[index] = std::jthread([&, index] {
      start.arrive_and_wait();
      // Each takes every prompt in turn, so that some start and end while others are running.
      for (size_t turn = index; turn < index + kThreads; ++turn) {
        EXPECT_EQ(text(turn % kThreads), solo[turn % kThreads]);
      }
    });
  }
}

// Progress is counted in the processor time of the one thread that computes, which other load on
// the machine leaves alone.
class Cancelling : public testing::Test {
 protected:
  using Work = std::chrono::nanoseconds;

  Cancelling() { pthread_getcpuclockid(pthread_self(), &work_clock); }

  Work work_done() const {
    timespec time{};
    clock_gettime(work_clock, &time);
    return std::chrono::seconds(time.tv_sec) + Work(time.tv_nsec);
  }

  std::unique_ptr<OgaGenerator> new_generator() const {
    return OgaGenerator::Create(*model, *tiny::params_for(*model, 8192));
  }

  Tokens short_text(OgaGenerator& from) const {
    from.AppendTokens(prompt_of(5));
    for (int i = 0; i < 10; ++i) from.GenerateNextToken();
    return tiny::sequence_of(from);
  }

  // Another thread calls `cancel` a sixteenth of the way through the prefill.
  void expect_to_stop_a_prefill(const std::function<void()>& cancel) const {
    const Tokens prompt = prompt_of(8000);
    const Tokens expected = short_text(*new_generator());
    static const Work whole = [&] {
      const Work before = work_done();
      new_generator()->AppendTokens(prompt);
      return work_done() - before;
    }();

    const Work start = work_done();
    std::jthread canceller([&](const std::stop_token& stop) {
      while (!stop.stop_requested() && work_done() - start < whole / 16) {
        std::this_thread::sleep_for(std::chrono::microseconds(200));
      }
      cancel();
    });
    EXPECT_TRUE(throws_with("terminated", [&] { generator->AppendTokens(prompt); }));
    EXPECT_LT(work_done() - start, whole / 2);
    canceller = {};

    EXPECT_TRUE(generator->IsSessionTerminated());
    EXPECT_EQ(generator->TokenCount(), 0);
    EXPECT_EQ(short_text(*new_generator()), expected);
    generator->SetRuntimeOption("terminate_session", "0");
    EXPECT_EQ(short_text(*generator), expected);
  }

  clockid_t work_clock{};
  std::unique_ptr<OgaModel> model = model_with_threads("1");
  std::unique_ptr<OgaGenerator> generator = new_generator();
};

TEST_F(Cancelling, AnotherThreadStopsALongPrefill) {
  expect_to_stop_a_prefill([&] { generator->SetRuntimeOption("terminate_session", "1"); });
}

TEST_F(Cancelling, ASignalHandlerStopsALongPrefill) {
  static std::atomic<OgaGenerator*> running;
  running = generator.get();
  struct sigaction action{};
  struct sigaction before{};
  action.sa_handler = [](int) { OgaGenerator_SetRuntimeOption(running, "terminate_session", "1"); };
  sigaction(SIGINT, &action, &before);
  expect_to_stop_a_prefill([computing = pthread_self()] { pthread_kill(computing, SIGINT); });
  sigaction(SIGINT, &before, nullptr);
}

}  // namespace
