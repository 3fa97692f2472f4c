#include <gtest/gtest.h>

#include <cmath>

#include "model/config.h"
#include "model/search_options.h"
#include "model/settings.h"
#include "support/expect_error.h"
#include "support/scoped_variable.h"

namespace tokenmill {
namespace {

TEST(SearchOptions, EachNameReachesItsOwnField) {
  SearchOptions s;
  const std::pair<const char*, const int32_t*> integers[] = {
      {"max_length", &s.max_length},
      {"min_length", &s.min_length},
      {"batch_size", &s.batch_size},
      {"num_beams", &s.num_beams},
      {"num_return_sequences", &s.num_return_sequences},
      {"no_repeat_ngram_size", &s.no_repeat_ngram_size},
      {"top_k", &s.top_k},
      {"random_seed", &s.random_seed},
      {"chunk_size", &s.chunk_size}};
  const std::pair<const char*, const float*> floats[] = {
      {"temperature", &s.temperature},
      {"top_p", &s.top_p},
      {"repetition_penalty", &s.repetition_penalty},
      {"length_penalty", &s.length_penalty},
      {"diversity_penalty", &s.diversity_penalty},
      {"blank_penalty", &s.blank_penalty}};
  const std::pair<const char*, const bool*> bools[] = {
      {"do_sample", &s.do_sample},
      {"early_stopping", &s.early_stopping},
      {"past_present_share_buffer", &s.past_present_share_buffer}};
  for (const auto& [name, field] : integers) {
    s.set_number(name, 2147483647);
    EXPECT_EQ(*field, 2147483647) << name;
    EXPECT_EQ(s.get_number(name), 2147483647) << name;
  }
  for (const auto& [name, field] : floats) {
    s.set_number(name, 0.25);
    EXPECT_EQ(*field, 0.25) << name;
    EXPECT_EQ(s.get_number(name), 0.25) << name;
  }
  for (const auto& [name, field] : bools) {
    const bool flipped = !*field;
    s.set_bool(name, flipped);
    EXPECT_EQ(*field, flipped) << name;
    EXPECT_EQ(s.get_bool(name), flipped) << name;
  }
}

TEST(SearchOptions, RefusesUnknownNamesAndTheWrongKind) {
  SearchOptions search;
  EXPECT_TRUE(fails_with("no search option \"top_q\"", [&] { search.set_number("top_q", 1); }));
  EXPECT_TRUE(fails_with("not a number", [&] { search.set_number("do_sample", 1); }));
  EXPECT_TRUE(fails_with("not a number", [&] { search.get_number("do_sample"); }));
  EXPECT_TRUE(fails_with("not true or false", [&] { search.set_bool("top_k", true); }));
  EXPECT_TRUE(fails_with("not true or false", [&] { search.get_bool("top_p"); }));
}

TEST(SearchOptions, AnIntegerRefusesWhatItCannotHold) {
  SearchOptions search;
  for (const double value : {1.5, 2147483648.0, -2147483649.0, HUGE_VAL, std::nan("")}) {
    EXPECT_TRUE(fails_with("\"top_k\" is a 32-bit", [&] { search.set_number("top_k", value); }));
  }
  EXPECT_EQ(search.top_k, 50);
}

TEST(Settings, AnEntryBeatsTheEnvironmentWhichBeatsTheDefault) {
  const ScopedVariable weights("TOKENMILL_WEIGHTS", "");
  const ScopedVariable kv("TOKENMILL_KV", "fp16");
  const ScopedVariable activations("TOKENMILL_ACTIVATIONS", "int8");
  Settings settings = read_settings({{"session.other", "1"}});
  EXPECT_EQ(settings.weights, CheckpointWeights::kInt8);
  EXPECT_EQ(settings.kv, KvPrecision::kFloat16);
  EXPECT_EQ(settings.activations, ActivationPrecision::kInt8);

  settings = read_settings({{"tokenmill.weights", "original"},
                            {"tokenmill.kv", "fp32"},
                            {"tokenmill.activations", "fp32"}});
  EXPECT_EQ(settings.weights, CheckpointWeights::kOriginal);
  EXPECT_EQ(settings.kv, KvPrecision::kFloat32);
  EXPECT_EQ(settings.activations, ActivationPrecision::kFloat32);
  EXPECT_EQ(read_settings({{"tokenmill.weights", "int4"}}).weights, CheckpointWeights::kInt4);
}

TEST(Settings, NamesWhatIsUnknownAndWhereItCameFrom) {
  EXPECT_TRUE(fails_with("no setting \"tokenmill.wieghts\"",
                         [] { read_settings({{"tokenmill.wieghts", "int4"}}); }));
  EXPECT_TRUE(fails_with("tokenmill.weights is \"int3\", and should be int8, int4 or original",
                         [] { read_settings({{"tokenmill.weights", "int3"}}); }));
  const ScopedVariable kv("TOKENMILL_KV", "fp8");
  EXPECT_TRUE(fails_with("TOKENMILL_KV is \"fp8\"", [] { read_settings({}); }));
}

std::string enabled(const SessionOptions& session) {
  std::string names;
  for (const Provider& provider : session.providers) {
    if (provider.enabled) names += provider.name + ";";
  }
  return names;
}

TEST(Providers, EachIsAddedOnceHoweverItIsSpelled) {
  SessionOptions session;
  for (const char* name : {"CUDAExecutionProvider", "Cpu", "cuda"}) session.append_provider(name);
  EXPECT_EQ(enabled(session), "cuda;cpu;");
}

TEST(Providers, ClearingForgetsTheOrderButNotTheOptions) {
  SessionOptions session;
  session.set_provider_option("cuda", "device_id", "1");
  session.append_provider("dml");
  EXPECT_EQ(enabled(session), "cuda;dml;");
  session.clear_providers();
  EXPECT_EQ(enabled(session), "");
  session.append_provider("dml");
  session.append_provider("CUDA");
  EXPECT_EQ(enabled(session), "dml;cuda;");
  EXPECT_EQ(session.provider("cuda").options.at("device_id"), "1");
}

}  // namespace
}  // namespace tokenmill
