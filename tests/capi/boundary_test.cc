#include <gtest/gtest.h>

#include <algorithm>
#include <string>
#include <thread>
#include <vector>

#include "capi/throws_with.h"
#include "capi/tiny_model.h"
#include "support/temporary_folder.h"
#include "tokenmill.h"

namespace {

std::string message(OgaResult* result) {
  const std::unique_ptr<OgaResult> owned(result);
  return owned ? owned->GetError() : "success";
}

TEST(Boundary, NamesTheNullParameter) {
  OgaModel* model = nullptr;
  EXPECT_EQ(message(OgaCreateModel(nullptr, &model)), "OgaCreateModel: path is null");
  EXPECT_EQ(message(OgaCreateModel("folder", nullptr)), "OgaCreateModel: out is null");
  EXPECT_EQ(model, nullptr);

  const auto array = OgaStringArray::Create();
  EXPECT_EQ(message(OgaStringArrayAddString(array.get(), nullptr)),
            "OgaStringArrayAddString: text is null");
  EXPECT_EQ(array->Count(), 0);

  const char* texts[] = {"one", nullptr};
  EXPECT_TRUE(throws_with("texts[1] is null", [&] { OgaStringArray::Create(texts, 2); }));
}

TEST(Boundary, AnArrayMayBeNullOnlyWhenEmpty) {
  const auto sequences = OgaSequences::Create();
  EXPECT_EQ(message(OgaAppendTokenSequence(nullptr, 1, sequences.get())),
            "OgaAppendTokenSequence: tokens is null");
  EXPECT_EQ(message(OgaAppendTokenSequence(nullptr, 0, sequences.get())), "success");
  EXPECT_EQ(sequences->Count(), 1);
}

std::unique_ptr<OgaConfig> tiny_config(const std::string& weights) {
  auto config = OgaConfig::Create(tiny::folder());
  config->Overlay((R"({"model": {"decoder": {"session_options": {"intra_op_num_threads": 3,
                       "tokenmill.weights": ")" +
                   weights + R"("}}}})")
                      .c_str());
  return config;
}

TEST(LoadProgress, GrowsFrom0To1OnTheCallersThreadAndChangesNothing) {
  for (const char* weights : {"int4", "int8", "original"}) {
    const auto config = tiny_config(weights);
    const std::thread::id caller = std::this_thread::get_id();
    std::vector<double> shares;
    const auto model = Tokenmill::CreateModel(*config, [&](double share) {
      EXPECT_EQ(std::this_thread::get_id(), caller);
      shares.push_back(share);
    });
    EXPECT_EQ(tiny::complete(*model, {0, 1}, 20),
              tiny::complete(*OgaModel::Create(*config), {0, 1}, 20));
    ASSERT_GT(shares.size(), 12) << weights;  // it has 13 projections
    EXPECT_EQ(shares.front(), 0);
    EXPECT_EQ(shares.back(), 1);
    EXPECT_EQ(std::adjacent_find(shares.begin(), shares.end(), std::greater_equal()), shares.end());
  }
}

TEST(LoadProgress, TheCallbackMayCancelAtAnyPoint) {
  const auto config = tiny_config("int4");
  for (double limit : {0.0, 0.1, 0.6, 1.0}) {
    const auto until = [](double share, void* end) { return share < *static_cast<double*>(end); };
    OgaModel* model = nullptr;
    EXPECT_EQ(message(TokenmillCreateModelWithProgress(config.get(), until, &limit, &model)),
              "the progress callback cancelled the load");
    EXPECT_EQ(model, nullptr);
  }
  EXPECT_THROW(Tokenmill::CreateModel(*config, [](double) { throw std::bad_cast(); }),
               std::bad_cast);
}

TEST(Boundary, SaysWhatIsNotSupported) {
  OgaStreamingProcessor* processor = nullptr;
  EXPECT_EQ(message(OgaCreateStreamingProcessor(nullptr, &processor)),
            "OgaCreateStreamingProcessor is not supported");
  EXPECT_EQ(processor, nullptr);
  EXPECT_EQ(OgaMtpGenerator_GetSequenceData(nullptr), nullptr);
}

TEST(Boundary, HandlesOutliveShutdown) {
  const auto sequences = OgaSequences::Create();
  sequences->Append(7, 0);
  OgaShutdown();
  OgaShutdown();
  EXPECT_EQ(sequences->Get(0)[0], 7);
}

TEST(Boundary, AMovedStringHasOneOwner) {
  OgaString first = Tokenmill::GetHubCacheFolder();
  const char* text = first;
  const OgaString second = std::move(first);
  EXPECT_EQ(second.p_, text);
  EXPECT_EQ(first.p_, nullptr);  // NOLINT(bugprone-use-after-move)
}

TEST(Boundary, TheLogReachesACallbackOnceEnabled) {
  const tokenmill::TemporaryFolder folder;
  folder.write("genai_config.json",
               R"({"model": {"type": "llama", "context_length": 8, "hue": 1}})");
  static std::string logged;
  Oga::SetLogCallback([](const char* text, size_t length) { logged.append(text, length); });
  OgaConfig::Create(folder.path().c_str());
  EXPECT_EQ(logged, "");

  Oga::SetLogBool("enabled", true);
  OgaConfig::Create(folder.path().c_str());
  Oga::SetLogBool("enabled", false);
  Oga::SetLogString("filename", nullptr);
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "hue", logged);
}

// Sanitizers end the process instead of throwing.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
TEST(Boundary, RunningOutOfMemoryIsAnError) {
  const int64_t exabyte = int64_t{1} << 60;
  EXPECT_TRUE(throws_with("out of memory",
                          [&] { OgaTensor::Create(nullptr, &exabyte, 1, OgaElementType_uint8); }));
}
#endif

}  // namespace
