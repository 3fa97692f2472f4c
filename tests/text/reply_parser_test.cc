#include "text/reply_parser.h"

#include <gtest/gtest.h>

#include <random>

namespace tokenmill {
namespace {

std::vector<std::string> two_tools() { return {"f", "g"}; }

// Text is written as it is, reasoning as «...», and a call as ‹name arguments›.
std::string drain(ReplyParser& parser) {
  std::string shown;
  while (const std::optional<ReplyPiece> piece = parser.take_piece()) {
    EXPECT_FALSE(piece->text.empty());
    if (piece->kind == ReplyPiece::kText) shown += piece->text;
    if (piece->kind == ReplyPiece::kReasoning) shown += "«" + piece->text + "»";
    if (piece->kind == ReplyPiece::kToolCall) shown += "‹" + piece->tool_name + piece->text + "›";
  }
  return shown;
}

// Feeds `reply` in parts of the sizes that `next_size` gives.
template <class NextSize>
std::string parse(ReplyParser parser, std::string_view reply, NextSize next_size) {
  while (!reply.empty()) {
    size_t size = std::min<size_t>(next_size(), reply.size());
    while (size < reply.size() && (reply[size] & 0xC0) == 0x80) ++size;
    parser.feed(reply.substr(0, size));
    reply.remove_prefix(size);
  }
  parser.finish();
  std::string shown = drain(parser);
  constexpr std::string_view kSeam = "»«";
  for (size_t at = 0; (at = shown.find(kSeam, at)) != std::string::npos;) {
    shown.erase(at, kSeam.size());
  }
  return shown;
}

void expect(std::string_view reply, std::string_view shown,
            const ReplyParser& parser = ReplyParser("", two_tools())) {
  EXPECT_EQ(parse(parser, reply, [] { return SIZE_MAX; }), shown);
  EXPECT_EQ(parse(parser, reply, [] { return 1; }), shown);
}

TEST(ReplyParser, SplitsOffReasoning) {
  expect(" <think>\nHm, é.\n\nSo.\n</think>\n\nYes. ", "«Hm, é.\n\nSo.»Yes. ");
  expect("[THINK]a</think>[/THINK]b", "«a</think>»b");
  expect("<think>\n\n</think>\n\nYes", "Yes");
  expect("<think>cut </thi", "«cut </thi»");
  expect("<think><tool_call>{\"name\": \"f\"}</think>", "«<tool_call>{\"name\": \"f\"}»");
  expect("Write <think> first", "Write <think> first");
}

TEST(ReplyParser, FollowsAPromptThatOpensReasoning) {
  expect("Hm\n</think>\nYes", "«Hm»Yes", ReplyParser("assistant\n<think>\n", {}));
  expect("Yes", "Yes", ReplyParser("assistant\n<think>\n\n</think>\n\n", {}));
}

TEST(ReplyParser, ReadsEachConvention) {
  expect(
      "Wait.\n<tool_call>\n{\"name\": \"f\", \"arguments\": {\"z\":1,\"a\":[\"é\"]}}\n"
      "</tool_call>\n<tool_call>{\"arguments\": {}, \"name\": \"other\"}</tool_call> Done",
      R"(Wait.‹f{"z": 1, "a": ["é"]}›‹other{}›Done)");
  expect(R"( {"name": "f", "parameters": {"a": 1}}; {"name": "g", "parameters": {}})",
         R"(‹f{"a": 1}›‹g{}›)");
  expect(R"(<|python_tag|>{"type": "function", "name": "f", "parameters": {}})", "‹f{}›");
  expect(R"(<|tool_call|>[{"name": "f"}, {"function": {"name": "g"}}]<|/tool_call|>)",
         "‹f{}›‹g{}›");
  expect(R"(functools[{"name": "f", "arguments": "{\"a\": 1}"}])", R"(‹f{"a": 1}›)");
  expect(R"([TOOL_CALLS] [{"name": "f", "arguments": {}, "id": "abcDEF123"}])", "‹f{}›");
  expect(R"([TOOL_CALLS]f[ARGS]{"a": 1}[TOOL_CALLS] g[CALL_ID]abcDEF123[ARGS]{})",
         R"(‹f{"a": 1}›‹g{}›)");
  expect(R"(<think>Hm</think> [{"name": "f", "arguments": {}}])", "«Hm»‹f{}›");
}

TEST(ReplyParser, LeavesMarkersInArgumentsAlone) {
  expect(R"(<tool_call>{"name": "f", "arguments": {"a": "\"}</tool_call>\\"}}</tool_call>)",
         R"(‹f{"a": "\"}</tool_call>\\"}›)");
}

TEST(ReplyParser, KeepsWhatIsNoCallAsText) {
  for (const char* text : {
           R"(a <tool_call> {"name": "f", "arguments": {"a": }} </tool_call> b)",
           R"(<tool_call>{"name": "f", "arguments": {"cut": "o)",
           R"(<tool_call>{"name": "f", "arguments": [1]}</tool_call>)",
           R"(<tool_call>{"name": "f", "city": "Oslo"}</tool_call>)",
           R"(<tool_call>[{"name": "f"}, 1]</tool_call>)",
           R"({"name": "Ada", "parameters": {}})",
           "<|python_tag|>print(1)",
           "[TOOL_CALLS]f[ARGS]",
           "[TOOL_CALLS][]",
           "import functools\nfunctools.cache",
           "[1] is a note ",
           " a <tool_ca",
           " \n",
       }) {
    expect(text, text);
  }
  const std::string call = R"(<tool_call>{"name": "f"}</tool_call>)";
  expect(call, call, ReplyParser("", {}));
  expect("<think>" + call, "<think>" + call, ReplyParser());
  const std::string unclosed = R"(<tool_call>{"name": "f"</tool_call>)";
  expect(unclosed + call, unclosed + "‹f{}›");
}

TEST(ReplyParser, HoldsBackOnlyWhatMayBeAMarkerOrACall) {
  ReplyParser parser("", two_tools());
  for (const auto& [fed, shown] : {std::pair("[Note", "[Note"),
                                   {"] a <", "] a"},
                                   {"b", " <b"},
                                   {R"(<tool_call>{"name": "f"})", "‹f{}›"}}) {
    parser.feed(fed);
    EXPECT_EQ(drain(parser), shown);
  }
}

TEST(ReplyParser, GivesTheSameForAnySplit) {
  std::vector<std::string_view> parts = ReplyParser("", two_tools()).markers();
  parts.insert(parts.end(), {R"({"name": "f", "arguments": {"a": "é"}})", R"({"name": "g"})", "{}",
                             "{", "}", "[", "]", "\"", "\\", "<", "f", "😀", " ", "\n", ","});
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  int with_calls = 0;
  for (int round = 0; round < 3000; ++round) {
    std::string reply;
    for (size_t count = random() % 12; count > 0; --count) reply += parts[random() % parts.size()];
    const ReplyParser parser(round % 4 == 0 ? "<think>" : "", two_tools());
    const std::string whole = parse(parser, reply, [] { return SIZE_MAX; });
    ASSERT_EQ(parse(parser, reply, [&] { return 1 + random() % 6; }), whole) << reply;
    const bool has_call = whole.find("‹") != std::string::npos;
    with_calls += has_call;
    if (!has_call && round % 4 != 0 && reply.find("think>") == std::string::npos &&
        reply.find("THINK]") == std::string::npos) {
      ASSERT_EQ(whole, reply);
    }
  }
  EXPECT_GT(with_calls, 100);
}

// Reading any of these again for each character would not end in reasonable time.
TEST(ReplyParser, TakesLongRepliesInItsStride) {
  const std::string letters(200'000, 'a');
  expect(R"({"name": "f", "arguments": {"a": ")" + letters + "\"}}",
         R"(‹f{"a": ")" + letters + "\"}›");
  for (const std::string& text : {"[TOOL_CALLS]" + letters, "a" + std::string(200'000, ' '),
                                  "<tool_call>" + std::string(20'000, '[')}) {
    expect(text, text);
  }
}

}  // namespace
}  // namespace tokenmill
