// Calls each member of ort_genai.h. It is built as C++17 too, where the header has no spans.

#include <gtest/gtest.h>

#include <string>
#include <type_traits>
#include <vector>

#include "capi/throws_with.h"
#include "capi/tiny_model.h"
#include "support/temporary_folder.h"

#if OGA_USE_SPAN != (__cplusplus >= 202002L)
#error "spans should come with C++20"
#endif

namespace {

using tiny::Tokens;
using Shape = std::vector<int64_t>;

static_assert(!std::is_copy_constructible_v<OgaString> && !std::is_constructible_v<OgaModel>);
static_assert(OgaTypeToElementType<OgaBFloat16_t> == OgaElementType_bfloat16);

constexpr int kLength = 8;

template <class Range>
Tokens tokens_in(const Range& range) {
  return {range.begin(), range.end()};
}

Tokens row_of(const OgaSequences& sequences, size_t index) {
  const int32_t* tokens = sequences.SequenceData(index);
  return {tokens, tokens + sequences.SequenceCount(index)};
}

std::unique_ptr<OgaSequences> sequences_of(const Tokens& row) {
  auto sequences = OgaSequences::Create();
  sequences->Append(row.data(), row.size());
  return sequences;
}

std::unique_ptr<OgaTensor> tensor_of(void* data, const Shape& shape, OgaElementType type) {
  return OgaTensor::Create(data, shape.data(), shape.size(), type);
}

// Whether the member reached the C function of this name, which is not supported.
#define EXPECT_REACHES(function, call) \
  EXPECT_TRUE(throws_with(#function " is not supported", [&] { call; }))

class Members : public testing::Test {
 protected:
  OgaHandle library;
  Tokens prompt = {5, 6, 7};
  std::unique_ptr<OgaConfig> config = OgaConfig::Create(tiny::folder());
  std::unique_ptr<OgaModel> model = OgaModel::Create(tiny::folder());
  std::unique_ptr<OgaGeneratorParams> params = tiny::params_for(*model, kLength);
  std::unique_ptr<OgaGenerator> generator = OgaGenerator::Create(*model, *params);
  const Tokens expected = tiny::complete(*model, prompt, kLength);
};

TEST_F(Members, OfConfig) {
  config->Overlay(R"({"search": {"top_k": 7}})");
  config->AppendProvider("imaginary");
  EXPECT_TRUE(throws_with("imaginary", [&] { OgaModel::Create(*config); }));
  config->ClearProviders();
  EXPECT_EQ(OgaGeneratorParams::Create(*OgaModel::Create(*config))->GetSearchNumber("top_k"), 7);
  config->SetProviderOption("fictional", "device_id", "0");
  EXPECT_TRUE(throws_with("fictional", [&] { OgaModel::Create(*config); }));

  EXPECT_REACHES(OgaCreateConfigFromPackageEp, OgaConfig::CreateFromPackageEp("package", "qnn"));
}

TEST_F(Members, OfConfigForDeviceFilters) {
  config->SetDecoderProviderOptionsHardwareDeviceType("qnn", "NPU");
  config->SetDecoderProviderOptionsHardwareDeviceId("qnn", 1);
  config->SetDecoderProviderOptionsHardwareVendorId("qnn", 1);
  config->ClearDecoderProviderOptionsHardwareDeviceType("qnn");
  config->ClearDecoderProviderOptionsHardwareDeviceId("qnn");
  config->ClearDecoderProviderOptionsHardwareVendorId("qnn");
  EXPECT_STREQ(OgaModel::Create(*config)->GetDeviceType(), "CPU");  // none of them appends it
  EXPECT_TRUE(throws_with("\"TPU\", and should be CPU, GPU or NPU", [&] {
    config->SetDecoderProviderOptionsHardwareDeviceType("qnn", "TPU");
  }));
}

TEST_F(Members, OfConfigForModelData) {
  const std::vector<std::byte> bytes(3);
  EXPECT_TRUE(throws_with("is a checkpoint", [&] { config->AddModelData("a.onnx", bytes); }));

  const tokenmill::TemporaryFolder folder;
  folder.write("genai_config.json", R"({"model": {
    "type": "llama", "context_length": 8, "decoder": {"filename": "a.onnx"}}})");
  config = OgaConfig::Create(folder.path().c_str());
  EXPECT_TRUE(throws_with("\"a.onnx\" is empty", [&] { config->AddModelData("a.onnx", "", 0); }));
  config->AddModelData("a.onnx", bytes);
  EXPECT_TRUE(throws_with("already has", [&] { config->AddModelData("a.onnx", "abc", 3); }));
#if OGA_USE_SPAN
  EXPECT_TRUE(throws_with("already", [&] { config->AddModelData("a.onnx", std::span(bytes)); }));
#endif
  EXPECT_TRUE(throws_with("a.onnx (in memory) is cut off", [&] { OgaModel::Create(*config); }));
  config->RemoveModelData("a.onnx");
  EXPECT_TRUE(throws_with("no model data", [&] { config->RemoveModelData("a.onnx"); }));
  EXPECT_TRUE(throws_with("a.onnx: No such file", [&] { OgaModel::Create(*config); }));
}

TEST_F(Members, OfModelAndRuntimeSettings) {
  const auto settings = OgaRuntimeSettings::Create();
  settings->SetHandle("dawnProcTable", &library);
  EXPECT_THROW(OgaModel::Create(tiny::folder(), *settings), std::runtime_error);  // no WebGPU
  settings->SetHandle("dawnProcTable", nullptr);
  settings->SetHandle(std::string("unknown"), &library);
  model = OgaModel::Create(tiny::folder(), *settings);
  EXPECT_STREQ(model->GetType(), "llama");
  EXPECT_STREQ(model->GetDeviceType(), "CPU");
  EXPECT_EQ(tiny::complete(*model, prompt, kLength), expected);
}

TEST_F(Members, OfTokenizerForText) {
  const auto tokenizer = OgaTokenizer::Create(*model);
  const auto sequences = OgaSequences::Create();
  tokenizer->Encode("aba<end>", *sequences);
  const Tokens tokens = row_of(*sequences, 0);
  EXPECT_EQ(tokens, (Tokens{2, 0, tiny::kEnd}));
  EXPECT_STREQ(tokenizer->Decode(tokens.data(), tokens.size()), "aba");
#if OGA_USE_SPAN
  EXPECT_STREQ(tokenizer->Decode(sequences->Get(0)), "aba");
#endif

  const char* key = "skip_special_tokens";
  const char* value = "false";
  tokenizer->UpdateOptions(&key, &value, 1);
  const char* texts[] = {"ba", "ab"};
  EXPECT_STREQ(tokenizer->DecodeBatch(*tokenizer->EncodeBatch(texts, 2))->Get(1), "ab<end>");
  EXPECT_STREQ(tokenizer->ApplyChatTemplate("{{ messages[0].role }} {{ add_generation_prompt }}",
                                            R"([{"role": "user"}])", nullptr, true),
               "user True");

  EXPECT_STREQ(OgaTokenizerStream::Create(*tokenizer)->Decode(2), "ab");
}

TEST_F(Members, OfTokenizerForIds) {
  EXPECT_EQ(OgaTokenizer::Create(tiny::folder())->ToTokenId("ab"), 2);
  config->Overlay(R"({"model": {
    "bot_token_id": 10, "eot_token_id": 11, "bor_token_id": 12, "eor_token_id": 13}})");
  const auto tokenizer = OgaTokenizer::Create(*config);
  EXPECT_EQ(
      (Tokens{tokenizer->GetBosTokenId(), tokenizer->GetPadTokenId(), tokenizer->GetBotTokenId(),
              tokenizer->GetEotTokenId(), tokenizer->GetBorTokenId(), tokenizer->GetEorTokenId()}),
      (Tokens{1, tiny::kEnd, 10, 11, 12, 13}));
  EXPECT_EQ(tokens_in(tokenizer->GetEosTokenIds()), Tokens{tiny::kEnd});
}

TEST_F(Members, OfContainers) {
  const auto sequences = sequences_of(prompt);
  sequences->Append(Tokens{1});
  sequences->Append(2, 1);
  EXPECT_EQ(sequences->Count(), 2);
  EXPECT_EQ(row_of(*sequences, 1), (Tokens{1, 2}));

  const char* text = "first";
  const auto strings = OgaStringArray::Create(&text, 1);
  strings->Add("second");
  EXPECT_STREQ(strings->Get(strings->Count() - 1), "second");
  EXPECT_EQ(OgaStringArray::Create()->Count(), 0);

  int16_t values[2] = {};
  const auto tensors = OgaNamedTensors::Create();
  tensors->Set("values", *tensor_of(values, {2, 1}, OgaElementType_int16));
  const auto tensor = tensors->Get(tensors->GetNames()->Get(0));
  EXPECT_EQ(tensor->Type(), OgaElementType_int16);
  EXPECT_EQ(tensor->Shape(), (Shape{2, 1}));
  EXPECT_EQ(tensor->Data(), values);
  tensors->Delete("values");
  EXPECT_EQ(tensors->Count(), 0);

#if OGA_USE_SPAN
  sequences->Append(sequences->Get(0));
  EXPECT_EQ(row_of(*sequences, 2), prompt);
  EXPECT_EQ(OgaTensor::Create(values, Shape{2})->Type(), OgaElementType_int16);
  EXPECT_EQ(OgaTensor::Create(values, Shape{4}, OgaElementType_uint8)->Shape(), Shape{4});
#endif
}

TEST_F(Members, OfGeneratorParams) {
  params->SetSearchOption("temperature", 0.5);
  params->SetSearchOptionBool("do_sample", true);
  EXPECT_EQ(params->GetSearchNumber("temperature"), 0.5);
  EXPECT_TRUE(params->GetSearchBool("do_sample"));

  params->SetGuidance("regex", "bba");
  EXPECT_EQ(tiny::complete(*OgaGenerator::Create(*model, *params), {5}), (Tokens{5, 1, 1, 0}));
}

class EngineMembers : public Members {
 protected:
  // The tokens of the turn under way. `last` is then its last event.
  Tokens finish_turn() {
    Tokens tokens;
    while (engine->HasPendingRequests()) {
      if (engine->Run(*buffer) == 0) continue;
      last = buffer->Get(0);
      if (last->Flags() & OgaEngineEventFlag_Token) tokens.push_back(last->Token());
    }
    return tokens;
  }

  std::unique_ptr<OgaEngine> engine = OgaEngine::Create(*model);
  std::unique_ptr<OgaEngineEventBuffer> buffer = engine->CreateEventBuffer(1);
  std::unique_ptr<OgaRequest> request = engine->CreateRequest();
  std::unique_ptr<OgaTurnOptions> options = request->CreateTurnOptions();
  const OgaEngineEvent* last = nullptr;
};

TEST_F(EngineMembers, RunATurn) {
  options->SetMaxGeneratedTokens(kLength - prompt.size());
  options->SetMinGeneratedTokens(kLength - prompt.size());
  EXPECT_EQ(request->BeginTurn(prompt.data(), prompt.size(), options.get()), 1);
  EXPECT_EQ(finish_turn(), Tokens(expected.begin() + 3, expected.end()));
  EXPECT_EQ(&last->Request()->get(), request.get());
  EXPECT_EQ(last->TurnId(), 1);
  EXPECT_EQ(last->FinishReason(), OgaFinishReason_MaxGeneratedTokens);
  EXPECT_EQ(last->ErrorCode(), OgaErrorCode_None);
  EXPECT_FALSE(last->MatchedStopStringIndex());
  EXPECT_EQ(last->Usage().PromptTokens() + last->Usage().GeneratedTokens(), kLength);
  EXPECT_EQ(last->Usage().CachedPromptTokens(), 0);
  EXPECT_EQ(buffer->Get(1), nullptr);

  request->RewindToStartOfTurn(1);
  EXPECT_TRUE(request->CancelTurn(request->BeginTurn(prompt.data(), prompt.size())));
  EXPECT_EQ(finish_turn(), Tokens());
  EXPECT_TRUE(throws_with("no draft", [&] { request->SetDraftTokens(*sequences_of({1})); }));
  EXPECT_EQ(engine->MaxDraftTokensPerProposal(), 0);
  EXPECT_EQ(engine->GetSpeculativeStats()->GetCount("rounds"), 0);
  EXPECT_EQ(engine->GetCapabilities()->MaxRequestLength(), 8192);
  request.reset();
  EXPECT_FALSE(last->Request());
}

TEST_F(EngineMembers, HoldAGrammarBetweenTwoTokens) {
  // The greedy choice opens it.
  const int32_t opening = expected[prompt.size()];
  constexpr int32_t kClosing = 63;
  options->SetDelimitedGuidance(opening, kClosing, R"(start: "bb")");
  options->SetMinGeneratedTokens(5);
  options->SetMaxGeneratedTokens(5);
  request->BeginTurn(prompt.data(), prompt.size(), options.get());
  Tokens tokens = finish_turn();
  tokens.pop_back();
  EXPECT_EQ(tokens, (Tokens{opening, 1, 1, kClosing}));
}

TEST_F(Members, OfTheOlderFlow) {
  params->TryGraphCaptureWithMaxBatchSize(1);
  params->SetModelInput("unknown", *tensor_of(nullptr, {1}, OgaElementType_float32));
  params->SetInputIDs(prompt.data(), prompt.size(), prompt.size(), 1);
  EXPECT_EQ(row_of(*model->Generate(*params), 0), expected);

  const auto inputs = OgaNamedTensors::Create();
  inputs->Set("input_ids", *tensor_of(prompt.data(), {1, 3}, OgaElementType_int32));
  params = tiny::params_for(*model, kLength);
  params->SetInputs(*inputs);
  EXPECT_EQ(row_of(*model->Generate(*params), 0), expected);

  params = tiny::params_for(*model, kLength);
  params->SetInputSequences(*sequences_of(prompt));
  generator = OgaGenerator::Create(*model, *params);
  while (!generator->IsDone()) {
    generator->ComputeLogits();
    generator->GenerateNextToken();
  }
  EXPECT_EQ(tiny::sequence_of(*generator), expected);
}

TEST_F(Members, OfGeneratorForTokens) {
  generator->AppendTokenSequences(*sequences_of(prompt));
  generator->SnapshotState();
  generator->GenerateNextToken();
  EXPECT_EQ(tokens_in(generator->GetNextTokens()), Tokens{expected[3]});
  generator->RewindTo(1);
  EXPECT_EQ(generator->TokenCount(), 1);
  EXPECT_EQ(tiny::complete(*generator, {prompt[1], prompt[2]}), expected);
#if OGA_USE_SPAN
  generator->RewindTo(0);
  generator->AppendTokens(prompt);
  EXPECT_EQ(tokens_in(generator->GetSequence(0)), prompt);
#endif
  generator->SetRuntimeOption("terminate_session", "1");
  EXPECT_TRUE(generator->IsSessionTerminated());
}

TEST_F(Members, OfGeneratorForTensors) {
  const auto unused = tensor_of(nullptr, {1}, OgaElementType_float32);
  generator->SetModelInput("unknown", *unused);
  generator->SetHiddenStates(*unused);
  EXPECT_THROW(generator->SetInputs(*OgaNamedTensors::Create()), std::runtime_error);
  generator->AppendTokens(prompt.data(), prompt.size());
  EXPECT_EQ(generator->GetInput("input_ids")->Shape(), (Shape{1, 3}));
  EXPECT_EQ(generator->GetOutput("logits")->Shape(), (Shape{1, 3, tiny::kVocabSize}));

  const auto logits = generator->GetLogits();
  static_cast<float*>(logits->Data())[42] = 1000;
  generator->SetLogits(*logits);
  generator->GenerateNextToken();
  EXPECT_EQ(generator->GetNextTokens()[0], 42);
}

TEST_F(Members, OfAdapters) {
  const auto adapters = OgaAdapters::Create(*model);
  EXPECT_TRUE(throws_with("a.onnx_adapter", [&] { adapters->LoadAdapter("a.onnx_adapter", "a"); }));
  EXPECT_TRUE(throws_with("no adapter named \"a\"", [&] { adapters->UnloadAdapter("a"); }));
  EXPECT_TRUE(
      throws_with("no adapter named \"b\"", [&] { generator->SetActiveAdapter(*adapters, "b"); }));
}

TEST_F(Members, OfSpeculation) {
  params->SetSpeculativeNumber("ngram_size", 2);
  params->SetSpeculativeBool("cooldown", true);
  EXPECT_EQ(params->GetSpeculativeNumber("ngram_size"), 2);
  EXPECT_TRUE(params->GetSpeculativeBool("cooldown"));
  const auto stats = generator->GetSpeculativeStats();
  EXPECT_EQ(stats->GetCount("rounds"), 0);
  EXPECT_EQ(stats->GetNumber("acceptance_rate"), 0);
  EXPECT_FALSE(stats->GetBool("formula_supported"));
  EXPECT_EQ(stats->GetAcceptanceLengthCount(7), 0);
  EXPECT_EQ(stats->GetAcceptanceLengthHistogramSize(), 8);
  EXPECT_TRUE(throws_with("no count named \"laps\"", [&] { stats->GetCount("laps"); }));
}

}  // namespace
