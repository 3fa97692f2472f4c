#include "base/json.h"

#include "base/error.h"
#include "base/files.h"

namespace tokenmill {
namespace {

// The parser has no limit of its own, and copying or printing a value recurses. Its callback could
// count levels too, but makes parsing an array of objects quadratic.
void check_depth(std::string_view text, std::string_view source) {
  int depth = 0;
  bool in_string = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (in_string) {
      if (c == '\\') ++i;
      in_string = c != '"';
    } else if (c == '"') {
      in_string = true;
    } else if (c == ']' || c == '}') {
      --depth;
    } else if ((c == '[' || c == '{') && ++depth > kMaxJsonDepth) {
      fail("{} nests more than {} levels deep", source, kMaxJsonDepth);
    }
  }
}

}  // namespace

Json parse_json(std::string_view text, std::string_view source) {
  if (text.empty()) fail("{} is empty, and should hold JSON", source);
  if (text.size() > kMaxJsonBytes) {
    fail("{} has {} bytes, and the limit is {}", source, text.size(), kMaxJsonBytes);
  }
  check_depth(text, source);
  try {
    return Json::parse(text);
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();
    fail("{} is not valid JSON: {}", source, message.substr(message.find("] ") + 2));
  }
}

Json read_json_file(const std::filesystem::path& path) {
  return parse_json(read_text_file(path, kMaxJsonBytes), path.string());
}

}  // namespace tokenmill
