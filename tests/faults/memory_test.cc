// Memory runs out at each point of each call.

#include <gtest/gtest.h>

#include <array>
#include <map>

#include "capi/tiny_model.h"
#include "faults/chat_model.h"
#include "faults/in_child.h"
#include "faults/sweep.h"
#include "support/temporary_folder.h"
#include "tokenmill_c.h"

namespace faults {
namespace {

namespace fs = std::filesystem;

using Options = std::map<std::string, double>;

std::string digest_of(OgaTensor& logits) {
  const size_t bytes = logits.Shape()[0] * tiny::kVocabSize * sizeof(float);
  const auto* data = static_cast<const char*>(logits.Data());
  return std::to_string(std::hash<std::string_view>()({data, bytes}));
}

// A generator whose every call may fail, and must then have changed nothing.
class Tried {
 public:
  Tried(Trial& trial, const OgaModel& model, const OgaGeneratorParams& params)
      : trial_(trial), generator_(trial.make<OgaGenerator>(OgaCreateGenerator, &model, &params)) {}

  template <class Function, class... Args>
  void call(Function function, Args... args) {
    const std::string before = state();
    if (!trial_.attempt(function, generator_.get(), args...)) {
      if (state() != before) throw std::runtime_error("a failure left " + state() + "of " + before);
      OgaCheckResult(function(generator_.get(), args...));
    }
    trial_.note(state());
  }

  void append(const tiny::Tokens& tokens) {
    call(OgaGenerator_AppendTokens, tokens.data(), tokens.size());
  }

  void generate(int count) {
    for (int i = 0; i < count && !generator_->IsDone(); ++i) call(OgaGenerator_GenerateNextToken);
  }

  void note_logits() {
    trial_.note(digest_of(*trial_.make<OgaTensor>(OgaGenerator_GetLogits, generator_.get())));
  }

  OgaGenerator* get() const { return generator_.get(); }

 private:
  std::string state() const {
    std::string text = spelled(generator_->GetNextTokens()) + (generator_->IsDone() ? "done" : "");
    for (size_t row = 0; row < 2; ++row) text += "| " + spelled(generator_->GetSequence(row));
    return text;
  }

  Trial& trial_;
  Owned<OgaGenerator> generator_;
};

std::unique_ptr<OgaGeneratorParams> params_with(const OgaModel& model, const Options& options) {
  auto params = OgaGeneratorParams::Create(model);
  params->SetSearchOption("max_length", 100);
  params->SetSearchOptionBool("do_sample", options.contains("random_seed"));
  for (const auto& [name, value] : options) params->SetSearchOption(name.c_str(), value);
  return params;
}

void load_with(Trial& trial, const char* overlay) {
  const auto config = trial.make<OgaConfig>(OgaCreateConfig, chat_folder());
  trial.call(OgaConfigOverlay, config.get(), overlay);
  const auto model = trial.make<OgaModel>(OgaCreateModelFromConfig, config.get());
  const auto params = trial.make<OgaGeneratorParams>(OgaCreateGeneratorParams, model.get());
  trial.note(std::to_string(params->GetSearchNumber("temperature")));
  const auto generator = OgaGenerator::Create(*model, *params);
  generator->AppendTokens(prompt_of(2));
  trial.note(digest_of(*generator->GetLogits()));
}

TEST(Memory, LoadingAModel) {
  sweep([](Trial& trial) { load_with(trial, R"({"search": {"max_length": 50}})"); });
}

TEST(Memory, AFolderWhoseNameEndsInASlash) {
  const std::string folder = chat_folder() + std::string("/");
  sweep([&](Trial& trial) { trial.make<OgaConfig>(OgaCreateConfig, folder.c_str()); }, INT64_MAX);
}

TEST(Memory, FittingInt4Weights) {
  const char* overlay =
      R"({"model": {"decoder": {"session_options": {"tokenmill.weights": "int4"}}}})";
  sweep([=](Trial& trial) { load_with(trial, overlay); }, 20);
}

TEST(Memory, Tokenizer) {
  sweep([](Trial& trial) {
    const auto tokenizer = trial.make<OgaTokenizer>(OgaCreateTokenizerFromPath, chat_folder());
    const std::array keys{"chat_template_kwargs"};
    const std::array values{R"({"list": [1, {"a": [2]}], "list": []})"};
    trial.call(OgaUpdateTokenizerOptions, tokenizer.get(), keys.data(), values.data(), 1);
    const std::string prompt =
        trial.text(OgaTokenizerApplyChatTemplate, tokenizer.get(), nullptr,
                   R"([{"role": "user", "content": " cafe\u0301 12345 abab "}])", nullptr, true);
    const auto rows = trial.make<OgaSequences>(OgaCreateSequences);
    trial.call(OgaTokenizerEncode, tokenizer.get(), prompt.c_str(), rows.get());
    const std::span tokens = rows->Get(rows->Count() - 1);
    trial.note(std::to_string(rows->Count()) + ": " + spelled(tokens));
    trial.note(trial.text(OgaTokenizerDecode, tokenizer.get(), tokens.data(), tokens.size()));
    const auto stream = trial.make<OgaTokenizerStream>(OgaCreateTokenizerStream, tokenizer.get());
    for (const int32_t token : tokens) {
      const char* piece = nullptr;
      trial.call(OgaTokenizerStreamDecode, stream.get(), token, &piece);
      trial.note(piece);
    }
  });
}

// The prompt ends just before the first page of KV does.
void generate_with(Trial& trial, const Options& options, size_t rows = 1) {
  const auto model = load_model();
  Tried generator(trial, *model, *params_with(*model, options));
  generator.append(prompt_of(30 * rows));
  generator.generate(5);
  generator.note_logits();
}

TEST(Memory, Greedy) {
  sweep([](Trial& trial) { generate_with(trial, {{"no_repeat_ngram_size", 2}}); });
}

TEST(Memory, SamplingABatch) {
  const Options options = {{"batch_size", 3},  {"random_seed", 7}, {"top_k", 0},
                           {"temperature", 2}, {"top_p", 0.9},     {"repetition_penalty", 1.1}};
  sweep([&](Trial& trial) { generate_with(trial, options, 3); });
}

TEST(Memory, Beams) {
  sweep(
      [](Trial& trial) { generate_with(trial, {{"num_beams", 3}, {"num_return_sequences", 2}}); });
}

TEST(Memory, Speculation) {
  sweep([](Trial& trial) {
    const auto model = load_model();
    const auto params = params_with(*model, {});
    params->SetSpeculativeNumber("ngram_size", 2);
    Tried generator(trial, *model, *params);
    generator.append(prompt_of(26));
    generator.generate(16);
    EXPECT_GT(generator.get()->GetSpeculativeStats()->GetCount("rounds"), 0);
    generator.note_logits();
  });
}

TEST(Memory, PrefixCacheChunksAndRewind) {
  sweep([](Trial& trial) {
    const auto model = load_model();
    const auto params = params_with(*model, {{"chunk_size", 20}, {"random_seed", 1}});
    Tried first(trial, *model, *params);
    first.append(prompt_of(34));
    Tried second(trial, *model, *params);
    second.append(prompt_of(36));
    second.generate(2);
    second.call(OgaGenerator_RewindTo, 20);
    second.generate(1);
    second.append(prompt_of(3));
    second.note_logits();
    first.generate(1);
  });
}

TEST(Memory, AFailedAppendLeavesTheLogitsThatWereThere) {
  sweep([](Trial& trial) {
    const auto model = load_model();
    const auto generator = OgaGenerator::Create(*model, *params_with(*model, {}));
    generator->AppendTokens(prompt_of(3));
    const std::string before = digest_of(*generator->GetLogits());
    const tiny::Tokens more = prompt_of(40);
    if (trial.attempt(OgaGenerator_AppendTokens, generator.get(), more.data(), more.size())) return;
    if (digest_of(*generator->GetLogits()) != before) trial.note("other logits");
  });
}

TEST(Memory, WithTheLogOn) {
  const auto set_log = [](bool is_on) {
    for (const char* name : {"enabled", "append_next_tokens", "generate_next_token",
                             "hit_max_length", "model_logits"}) {
      OgaCheckResult(OgaSetLogBool(name, is_on));
    }
    OgaCheckResult(OgaSetLogCallback(is_on ? +[](const char*, size_t) {} : nullptr));
  };
  set_log(true);
  sweep([](Trial& trial) {
    const auto model = load_model();
    Tried generator(trial, *model, *params_with(*model, {{"max_length", 4}}));
    generator.append(prompt_of(2));
    generator.generate(2);
  });
  set_log(false);
}

TEST(Memory, FollowingAGrammar) {
  sweep([](Trial& trial) {
    const auto model = load_model();
    for (const int rows : {1, 2}) {
      const auto params = params_with(*model, {{"batch_size", rows}, {"random_seed", 3}});
      params->SetGuidance("regex", "[a-f]{2}:xyz[0-9]+", true);
      OgaGenerator::Create(*model, *params);  // compiles it
      Tried generator(trial, *model, *params);
      generator.append(prompt_of(rows));
      generator.generate(7);
      generator.call(OgaGenerator_RewindTo, 0);
      generator.append(prompt_of(rows));
      generator.generate(1);
    }
  });
}

TEST(Memory, CompilingAGrammar) {
  sweep(
      [](Trial& trial) {
        const auto model = load_model();
        const auto params = params_with(*model, {});
        trial.call(OgaGeneratorParamsSetGuidance, params.get(), "json_schema",
                   R"({"type": "array", "items": {"enum": [1.5, "ab"]}, "minItems": 2})", false);
        const auto generator =
            trial.make<OgaGenerator>(OgaCreateGenerator, model.get(), params.get());
        generator->AppendTokens(prompt_of(2));
        for (int i = 0; i < 8; ++i) generator->GenerateNextToken();
        trial.note(spelled(generator->GetSequence(0)));
      },
      100);
}

// A turn that fails says so in an event, and can be taken again.
TEST(Memory, Engine) {
  struct Turn {
    Owned<OgaRequest> request;
    Owned<OgaTurnOptions> options;
    tiny::Tokens prompt;
    uint64_t id = 0;
    tiny::Tokens reply = {};
  };
  sweep([](Trial& trial) {
    const auto model = load_model(R"("tokenmill.kv_budget_tokens": "64")");
    const auto engine = trial.make<OgaEngine>(OgaCreateEngine, model.get());
    const auto buffer =
        trial.make<OgaEngineEventBuffer>(OgaCreateEngineEventBuffer, engine.get(), 1);
    const auto begin = [&](Turn& turn) {
      turn.reply.clear();
      trial.call(OgaRequestBeginTurn, turn.request.get(), turn.options.get(), turn.prompt.data(),
                 turn.prompt.size(), &turn.id);
    };
    std::vector<Turn> turns;
    for (const size_t length : {31, 20, 25}) {
      auto request = trial.make<OgaRequest>(OgaEngineCreateRequest, engine.get(), nullptr);
      auto options = trial.make<OgaTurnOptions>(OgaRequestCreateTurnOptions, request.get());
      options->SetMaxGeneratedTokens(3);
      options->SetDoSample(true);
      options->SetSeed(length);
      begin(turns.emplace_back(std::move(request), std::move(options), prompt_of(length)));
    }
    bool cancelled = false;
    trial.call(OgaRequestCancelTurn, turns[1].request.get(), turns[1].id, &cancelled);
    while (engine->HasPendingRequests()) {
      trial.call(OgaEngineRun, engine.get(), buffer.get());
      if (buffer->Count() == 0) continue;
      const OgaEngineEvent& event = *buffer->Get(0);
      Turn& turn = *std::ranges::find(turns, &event.Request()->get(),
                                      [](const Turn& each) { return each.request.get(); });
      if (event.Flags() & OgaEngineEventFlag_Token) turn.reply.push_back(event.Token());
      if (event.FinishReason() < OgaFinishReason_Cancelled) continue;
      trial.call(OgaRequestRewindToStartOfTurn, turn.request.get(), turn.id);
      begin(turn);
    }
    for (const Turn& turn : turns) trial.note(spelled(turn.reply));
  });
}

using Chat = std::unique_ptr<TokenmillChat, decltype([](TokenmillChat* chat) {
                               const Shortage none(0, Lasting::kFromThenOn);
                               TokenmillDestroyChat(chat);
                             })>;

Chat make_chat(Trial& trial, const OgaModel& model) {
  TokenmillChat* chat = nullptr;
  trial.call(TokenmillCreateChat, &model,
             R"({"system": "be brief", "seed": 5, "max_new_tokens": 4})", &chat);
  return Chat(chat);
}

// A reply that fails takes its message back, so that it can be sent again.
void ask(Trial& trial, TokenmillChat* chat, const char* message, const char* options) {
  for (bool failed = true; failed;) {
    trial.call(TokenmillChatSend, chat, message, options);
    const TokenmillPiece* piece = nullptr;
    do {
      failed = !trial.attempt(TokenmillChatNext, chat, &piece);
    } while (!failed && piece != nullptr);
  }
  trial.note(trial.text(TokenmillChatGetHistory, chat));
}

TEST(Memory, Chat) {
  sweep([](Trial& trial) {
    const auto model = load_model();
    const Chat chat = make_chat(trial, *model);
    ask(trial, chat.get(), "hello", R"({"stop": "zz", "logprobs": 1, "frequency_penalty": 1})");
    ask(trial, chat.get(), "again",
        R"({"cache_salt": "a salt that is long", "max_context_tokens": 50})");
    trial.call(TokenmillChatSetHistory, chat.get(), R"([{"role": "user", "content": "ab"}])");
    ask(trial, chat.get(), nullptr, nullptr);
  });
}

TEST(Memory, SavingAndResuming) {
  const tokenmill::TemporaryFolder folder;
  const std::string file = folder.path() / "state";
  sweep(
      [&](Trial& trial) {
        const auto model = load_model();
        const auto params = params_with(*model, {{"random_seed", 2}});
        const auto generator = OgaGenerator::Create(*model, *params);
        generator->AppendTokens(prompt_of(34));
        trial.call(TokenmillGeneratorSave, generator.get(), file.c_str());
        const auto resumed = trial.make<OgaGenerator>(TokenmillResumeGenerator, model.get(),
                                                      params.get(), nullptr, file.c_str());
        for (int i = 0; i < 3; ++i) resumed->GenerateNextToken();
        trial.note(spelled(resumed->GetSequence(0)));

        TokenmillChat* chat = nullptr;
        trial.call(TokenmillChatSave, make_chat(trial, *model).get(), file.c_str());
        trial.call(TokenmillResumeChat, model.get(), nullptr, nullptr, file.c_str(), &chat);
        ask(trial, Chat(chat).get(), "hello", nullptr);
        trial.note(std::to_string(std::ranges::distance(fs::directory_iterator(folder.path()))));
      },
      100);
}

TEST(Threads, AModelGoesOnWithThoseThatItCanStart) {
  const tiny::Tokens expected = tiny::complete(*load_model(), prompt_of(40), 50);
  const auto is_the_same_alone = [&] {
    const NoNewThreads no_new_threads;
    return tiny::complete(*load_model(), prompt_of(40), 50) == expected &&
           NoNewThreads::refused() > 0;
  };
  // In a child, which has none of the pool's threads yet.
  EXPECT_TRUE(in_child(is_the_same_alone));
}

}  // namespace
}  // namespace faults
