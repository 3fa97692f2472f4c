#include "base/log.h"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <numeric>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "base/files.h"
#include "support/expect_error.h"
#include "support/temporary_folder.h"

namespace tokenmill::log {
namespace {

constexpr std::pair<Topic, const char*> kTopics[] = {
    {Topic::kGenerateNextToken, "generate_next_token"},
    {Topic::kAppendNextTokens, "append_next_tokens"},
    {Topic::kHitEos, "hit_eos"},
    {Topic::kHitMaxLength, "hit_max_length"},
    {Topic::kModelInputValues, "model_input_values"},
    {Topic::kModelOutputShapes, "model_output_shapes"},
    {Topic::kModelOutputValues, "model_output_values"},
    {Topic::kModelLogits, "model_logits"},
    {Topic::kOrtLib, "ort_lib"},
    {Topic::kGraphCapture, "graph_capture"}};

std::string received;

void receive(const char* text, size_t length) { received.append(text, length); }

class Log : public testing::Test {
 protected:
  Log() {
    set_callback(receive);
    set_bool("enabled", true);
    set_bool("ansi_tags", false);
  }
  ~Log() override {
    set_callback(nullptr);
    set_bool("enabled", false);
    for (const char* name : {"ansi_tags", "warning", "value_stats"}) set_bool(name, true);
    received.clear();
  }

  static std::string take() { return std::exchange(received, ""); }

  template <class T>
  static std::string logged(ElementType type, std::vector<T> values) {
    write_tensor(Topic::kWarning, "x", Tensor(type, {std::ssize(values)}, values.data()), true);
    const std::string line = take();
    const size_t start = line.find("= ") + 2;
    return line.substr(start, line.size() - 1 - start);
  }
};

TEST_F(Log, EachSwitchOpensItsOwnTopicAlone) {
  set_bool("warning", false);
  for (const auto& [unused, name] : kTopics) {
    set_bool(name, true);
    warning("text");
    for (const auto& each : kTopics) write(each.first, "text");
    set_bool(name, false);
    EXPECT_EQ(take(), std::string(name) + ": text\n");
  }
}

TEST_F(Log, IsSilentUnlessEnabled) {
  EXPECT_TRUE(is_on(Topic::kWarning));
  set_bool("enabled", false);
  EXPECT_FALSE(is_on(Topic::kWarning));
  warning("text");
  EXPECT_EQ(take(), "");
}

TEST_F(Log, UnknownOptionsAreNamed) {
  EXPECT_TRUE(fails_with("\"filename\"", [] { set_bool("filename", true); }));
  EXPECT_TRUE(fails_with("\"enabled\"", [] { set_string("enabled", "1"); }));
}

TEST_F(Log, OnlyTheTagCanHoldControlCharacters) {
  set_bool("ansi_tags", true);
  warning("é\n\x1b[2J");
  EXPECT_EQ(take(), "\x1b[1;33mwarning\x1b[0m: é\\x0a\\x1b[2J\n");
}

TEST_F(Log, EachDestinationReplacesTheLast) {
  const TemporaryFolder folder;
  const std::string file = folder.path() / "log.txt";
  set_string("filename", file);
  warning("one");
  EXPECT_TRUE(fails_with("absent", [&] { set_string("filename", file + "/absent"); }));
  warning("two");
  set_callback(receive);
  warning("three");
  set_string("filename", "");
  testing::internal::CaptureStderr();
  warning("four");
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "warning: four\n");
  EXPECT_EQ(read_text_file(file, 100), "warning: one\nwarning: two\n");
  EXPECT_EQ(take(), "warning: three\n");
}

TEST_F(Log, ThreadsTakeTurnsAtTheCallback) {
  const auto write_many = [] {
    for (int i = 0; i < 500; ++i) warning("text");
  };
  std::thread other(write_many);
  write_many();
  other.join();
  EXPECT_EQ(take().size(), 1000 * std::string("warning: text\n").size());
}

TEST_F(Log, ATensorShowsAsMuchAsIsAsked) {
  std::vector<int64_t> values(101);
  std::iota(values.begin(), values.end(), -10);
  const Tensor tensor(ElementType::kInt64, {1, 101}, values.data());
  const std::string heading = "warning: ids int64 [1, 101]";
  const std::string sample = " = -10 -9 -8 -7 -6 -5 -4 -3 ... 83 84 85 86 87 88 89 90";
  write_tensor(Topic::kWarning, "ids", tensor, false);
  EXPECT_EQ(take(), heading + "\n");
  write_tensor(Topic::kWarning, "ids", tensor, true);
  EXPECT_EQ(take(), heading + sample + " (min -10, max 90, mean 40)\n");
  set_bool("value_stats", false);
  write_tensor(Topic::kWarning, "ids", tensor, true);
  EXPECT_EQ(take(), heading + sample + "\n");
  write_tensor(Topic::kWarning, "past", Tensor(ElementType::kFloat32, {2, 0}), true);
  EXPECT_EQ(take(), "warning: past float32 [2, 0]\n");
}

TEST_F(Log, ValuesAreReadInTheirOwnType) {
  using enum ElementType;
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  EXPECT_EQ(logged<float>(kFloat32, {0.1F, -kInfinity, 0.5F}),
            "0.1 -inf 0.5 (min 0.1, max 0.5, mean 0.3, 1 not finite)");
  EXPECT_EQ(logged<double>(kFloat64, {NAN}), "nan (none finite)");
  set_bool("value_stats", false);
  EXPECT_EQ(logged<uint16_t>(kFloat16, {0x3E00}), "1.5");
  EXPECT_EQ(logged<uint16_t>(kBfloat16, {0xBFC0}), "-1.5");
  EXPECT_EQ(logged<int8_t>(kInt8, {65, -1}), "65 -1");
  EXPECT_EQ(logged<uint64_t>(kUint64, {UINT64_MAX}), "18446744073709551615");
}

}  // namespace
}  // namespace tokenmill::log
