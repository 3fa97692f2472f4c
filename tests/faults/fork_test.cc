#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <semaphore>
#include <thread>

#include "capi/tiny_model.h"
#include "faults/chat_model.h"
#include "faults/in_child.h"
#include "tokenmill.h"

namespace faults {
namespace {

constexpr int kLength = 48;

tiny::Tokens guided(const OgaModel& model, const std::string& regex) {
  const auto params = tiny::params_for(model, 8);
  params->SetGuidance("regex", regex.c_str());
  return tiny::complete(*OgaGenerator::Create(model, *params), prompt_of(2));
}

tiny::Tokens encoded(const OgaTokenizer& tokenizer) {
  const auto rows = OgaSequences::Create();
  tokenizer.Encode("café 123 abab", *rows);
  return {rows->Get(0).begin(), rows->Get(0).end()};
}

// Objects from before the fork, and what they give without one.
struct Fork : testing::Test {
  Fork() { generator->AppendTokens(prompt_of(40)); }

  bool all_work() {
    while (!generator->IsDone()) generator->GenerateNextToken();
    const bool generates = tiny::sequence_of(*generator) == expected &&
                           tiny::complete(*model, prompt_of(40), kLength) == expected &&
                           guided(*model, "[a-z]{9}") == expected_guided;
    generator.reset();
    model.reset();
    return generates && encoded(*tokenizer) == expected_ids &&
           tiny::complete(*load_model(), prompt_of(40), kLength) == expected;
  }

  std::unique_ptr<OgaModel> model = load_model();
  std::unique_ptr<OgaTokenizer> tokenizer = OgaTokenizer::Create(*model);
  std::unique_ptr<OgaGenerator> generator =
      OgaGenerator::Create(*model, *tiny::params_for(*model, kLength));
  tiny::Tokens expected = tiny::complete(*model, prompt_of(40), kLength);
  tiny::Tokens expected_guided = guided(*model, "[a-z]{9}");
  tiny::Tokens expected_ids = encoded(*tokenizer);
};

TEST_F(Fork, AChildAndItsOwnChildUseWhatTheParentMade) {
  EXPECT_TRUE(in_child([&] { return in_child([&] { return all_work(); }) && all_work(); }));
  EXPECT_TRUE(all_work());
}

TEST_F(Fork, WhileOtherThreadsUseTheSameModel) {
  const tiny::Tokens long_text = tiny::complete(*model, prompt_of(300), 310);
  std::atomic<int> rounds = 0;
  const auto repeat = [&](auto work) {
    return std::jthread([&rounds, work](const std::stop_token& stop) {
      for (; !stop.stop_requested(); ++rounds) work();
    });
  };
  const std::jthread others[] = {
      repeat([&] { EXPECT_EQ(tiny::complete(*model, prompt_of(300), 310), long_text); }),
      repeat([&] { EXPECT_EQ(tiny::complete(*model, prompt_of(40), kLength), expected); }),
      repeat([&] {
        guided(*model, "[a-z]{9," + std::to_string(10 + rounds % 50) + "}");
        EXPECT_EQ(encoded(*tokenizer), expected_ids);
        load_model();
      })};
  for (int forks = 0; forks < 20; ++forks) {
    for (const int seen = rounds; rounds == seen;) std::this_thread::yield();
    ASSERT_TRUE(in_child([&] { return all_work(); })) << "fork " << forks;
  }
}

TEST_F(Fork, DoesNotWaitForTheEndOfALongCall) {
  const auto params = tiny::params_for(*model, 8000);
  params->SetSearchOption("chunk_size", 1);
  const auto slow = OgaGenerator::Create(*model, *params);
  const tiny::Tokens prompt = prompt_of(7999);
  std::binary_semaphore started(0);
  const std::jthread other([&] {
    started.release();
    EXPECT_THROW(slow->AppendTokens(prompt), std::runtime_error);
  });
  started.acquire();
  std::this_thread::sleep_for(std::chrono::milliseconds(5));
  const pid_t child = fork();
  if (child == 0) {
    alarm(30);
    _exit(all_work() ? 0 : 1);
  }
  slow->SetRuntimeOption("terminate_session", "1");
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

// As Python's callbacks do, for the interpreter's lock.
struct Holdup {
  void wait_once() {
    if (has_waited.exchange(true)) return;
    reached.release();
    forked.acquire();
  }

  std::atomic<bool> has_waited = false;
  std::binary_semaphore reached{0};
  std::binary_semaphore forked{0};
};

TEST_F(Fork, WhileALogCallbackWaitsForTheThreadThatForks) {
  static Holdup* holdup = nullptr;
  Holdup own;
  holdup = &own;
  OgaCheckResult(OgaSetLogCallback([](const char*, size_t) { holdup->wait_once(); }));
  for (const char* name : {"enabled", "generate_next_token"}) Oga::SetLogBool(name, true);
  std::thread other([&] { tiny::complete(*model, prompt_of(2), 3); });
  own.reached.acquire();
  EXPECT_TRUE(in_child([&] { return all_work(); }));
  own.forked.release();
  other.join();
  for (const char* name : {"enabled", "generate_next_token"}) Oga::SetLogBool(name, false);
  OgaCheckResult(OgaSetLogCallback(nullptr));
}

TEST_F(Fork, WhileAProgressCallbackWaitsForTheThreadThatForks) {
  for (const double share : {0.0, 0.5, 1.0}) {
    Holdup holdup;
    const std::jthread other([&] {
      Tokenmill::CreateModel(*OgaConfig::Create(chat_folder()), [&](double done) {
        if (done >= share) holdup.wait_once();
      });
    });
    holdup.reached.acquire();
    EXPECT_TRUE(in_child([&] { return all_work(); }));
    holdup.forked.release();
  }
}

}  // namespace
}  // namespace faults
