#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace tokenmill::tokenizer {

// A compiled pattern in the dialect of tokenizer.json, which is Oniguruma's. Threads may share it.
class Regex {
 public:
  explicit Regex(std::string_view pattern);

 private:
  friend class Matcher;
  struct Code;

  std::shared_ptr<const Code> code_;
};

// Whether \p{name} could name a script.
bool is_script(std::string_view name);

struct Match {
  size_t begin;
  size_t end;
};

// One thread's means of searching valid UTF-8, while the Regex lasts. A search fails if it
// backtracks out of all proportion to the text.
class Matcher {
 public:
  explicit Matcher(const Regex& regex);

  std::optional<Match> first(std::string_view text) { return search(text, 0); }

  // An empty match that touches the previous one does not count.
  std::optional<Match> after(Match previous, std::string_view text);

 private:
  struct Scratch;

  std::optional<Match> search(std::string_view text, size_t from);

  const Regex::Code* code_;
  std::shared_ptr<Scratch> scratch_;  // Not unique, as a std::function cannot hold that.
};

}  // namespace tokenmill::tokenizer
