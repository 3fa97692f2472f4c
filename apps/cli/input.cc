#include "cli/input.h"

#include <cerrno>
#include <cstdio>

#include "base/error.h"
#include "base/json.h"

namespace tokenmill::cli {
namespace {

// Some four million tokens, which is beyond any context.
constexpr size_t kMaxInputBytes = size_t{16} << 20;

std::string read_until(int last) {
  std::string text;
  for (int c = std::getchar(); c != EOF; c = std::getchar()) {
    if (text.size() == kMaxInputBytes) {
      fail("standard input gives a prompt beyond the limit of {} bytes", kMaxInputBytes);
    }
    if (c == '\n' && text.ends_with('\r')) text.pop_back();
    if (c == last) break;
    text += static_cast<char>(c);
  }
  // nohup, and parents that close the stream, leave one that is as good as empty.
  if (std::ferror(stdin) != 0 && errno != EBADF) fail("cannot read standard input");
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  while (text.ends_with('\n')) text.pop_back();
  return text;
}

}  // namespace

std::string read_all_input() { return read_until(EOF); }

std::optional<std::string> read_input_line() {
  std::string line = read_until('\n');
  if (line.empty() && (std::feof(stdin) != 0 || std::ferror(stdin) != 0)) return std::nullopt;
  return line;
}

void check_text(const std::string& text, std::string_view source) {
  if (const size_t zero = text.find('\0'); zero != std::string::npos) {
    fail("{} is not UTF-8 text: NUL byte at index {}", source, zero);
  }
  try {
    (void)Json(text).dump();
  } catch (const Json::type_error& error) {
    fail("{} is not UTF-8 text: {}", source, reason_of(error));
  }
}

}  // namespace tokenmill::cli
