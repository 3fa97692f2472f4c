#include "base/files.h"

#include "base/json_document.h"
#include "support/expect_error.h"
#include "support/temporary_folder.h"

namespace tokenmill {
namespace {

TEST(Files, TextLosesItsByteOrderMark) {
  const TemporaryFolder folder;
  EXPECT_EQ(read_text_file(folder.write("a.txt", "\xEF\xBB\xBFone\r\n"), 100), "one\r\n");
}

TEST(Files, ErrorsNameTheFile) {
  const TemporaryFolder folder;
  EXPECT_TRUE(fails_with("b.txt: No such", [&] { read_text_file(folder.path() / "b.txt", 9); }));
  EXPECT_TRUE(fails_with("is not a file", [&] { read_text_file(folder.path(), 9); }));
  EXPECT_TRUE(fails_with("c has 3 bytes", [&] { read_text_file(folder.write("c", "abc"), 2); }));
  EXPECT_TRUE(fails_with("d.json is empty",
                         [&] { const JsonDocument document(folder.write("d.json", "")); }));
  EXPECT_TRUE(fails_with("e.json is not valid JSON: parse error at line 2",
                         [&] { const JsonDocument document(folder.write("e.json", "{\n,}")); }));
}

TEST(Files, NamesStayInsideTheFolder) {
  EXPECT_EQ(path_inside("m", "sub/a..b"), "m/sub/a..b");
  for (const char* name : {"../a", "sub/../../a", "/a"}) {
    EXPECT_TRUE(fails_with("leaves the model's folder", [&] { path_inside("m", name); }));
  }
}

TEST(Json, DepthIsLimitedOutsideStrings) {
  const std::string deep = std::string(kMaxJsonDepth, '[') + std::string(kMaxJsonDepth, ']');
  EXPECT_TRUE(parse_json(deep, "it").is_array());
  EXPECT_TRUE(fails_with("it nests more than", [&] { parse_json("[" + deep + "]", "it"); }));
  EXPECT_TRUE(parse_json("\"\\\"[" + deep + "\"", "it").is_string());
}

}  // namespace
}  // namespace tokenmill
