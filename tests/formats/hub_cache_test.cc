#include "formats/hub_cache.h"

#include <gtest/gtest.h>

#include "support/expect_error.h"
#include "support/scoped_variable.h"
#include "support/temporary_folder.h"

namespace tokenmill {
namespace {

TEST(HubCacheFolder, TheMostSpecificVariableWins) {
  const ScopedVariable unset[] = {{"HF_HUB_CACHE", ""},
                                  {"HUGGINGFACE_HUB_CACHE", ""},
                                  {"HF_HOME", ""},
                                  {"XDG_CACHE_HOME", ""},
                                  {"HOME", ""}};
  EXPECT_TRUE(fails_with("HF_HOME", hub_cache_folder));
  const ScopedVariable home("HOME", "/home/a");
  EXPECT_EQ(hub_cache_folder(), "/home/a/.cache/huggingface/hub");
  const ScopedVariable xdg("XDG_CACHE_HOME", "/xdg");
  EXPECT_EQ(hub_cache_folder(), "/xdg/huggingface/hub");
  const ScopedVariable hf_home("HF_HOME", "~/hf");
  EXPECT_EQ(hub_cache_folder(), "/home/a/hf/hub");
  const ScopedVariable hub("HF_HUB_CACHE", "/models");
  EXPECT_EQ(hub_cache_folder(), "/models");
}

class FindModelFolder : public testing::Test {
 protected:
  void SetUp() override {
    cache.write("models--org--model/refs/main", "abc123\r\n");
    cache.write("models--org--model/snapshots/abc123/cpu/int4/genai_config.json", "");
    cache.write("models--org--model/snapshots/older/config.json", "");
  }

  TemporaryFolder cache;
  ScopedVariable variable{"HF_HUB_CACHE", cache.path().string()};
  std::filesystem::path snapshot = cache.path() / "models--org--model/snapshots/abc123";
};

TEST_F(FindModelFolder, FollowsTheMainReference) {
  EXPECT_EQ(find_model_folder("org/model"), snapshot);
  EXPECT_EQ(find_model_folder("org/model/"), snapshot);
  EXPECT_EQ(find_model_folder("org/model/cpu/int4"), snapshot / "cpu/int4");
}

TEST_F(FindModelFolder, AnExistingFolderWins) {
  cache.write("org/model/config.json", "");
  const auto before = std::filesystem::current_path();
  std::filesystem::current_path(cache.path());
  EXPECT_EQ(find_model_folder("org/model"), "org/model");
  std::filesystem::current_path(before);
}

TEST_F(FindModelFolder, SaysHowToGetWhatIsMissing) {
  cache.write("models--org--gone/refs/main", "abc123");
  for (const std::string name : {"org/other", "org/gone", "org/model/cuda"}) {
    EXPECT_TRUE(fails_with("`tokenmill pull " + name + "`", [&] { find_model_folder(name); }));
  }
  for (const std::string name : {"", "nowhere", "/no/where", "./org/model"}) {
    EXPECT_TRUE(fails_with('"' + name + "\" does not exist", [&] { find_model_folder(name); }));
  }
  const std::string file = cache.write("model.onnx", "").string();
  EXPECT_TRUE(fails_with("model.onnx is a file", [&] { find_model_folder(file); }));
  EXPECT_TRUE(fails_with("leaves", [] { find_model_folder("org/model/../older"); }));
}

}  // namespace
}  // namespace tokenmill
