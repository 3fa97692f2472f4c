#include <gtest/gtest.h>

#include <string>

#include "capi/throws_with.h"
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

TEST(Boundary, SaysWhatIsNotSupported) {
  OgaRequestOptions* options = nullptr;
  EXPECT_EQ(message(OgaCreateRequestOptions(&options)),
            "OgaCreateRequestOptions is not supported yet");
  EXPECT_EQ(options, nullptr);
  EXPECT_EQ(OgaEngineEventBufferGet(nullptr, 0), nullptr);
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
