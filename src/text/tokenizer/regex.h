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
  ~Regex();

 private:
  friend class Matcher;
  struct Code;

  std::string pattern_;
  std::unique_ptr<Code> code_;
};

struct Match {
  size_t begin;
  size_t end;
};

// One thread's means of searching valid UTF-8. A search fails if it backtracks out of all
// proportion to the text.
class Matcher {
 public:
  explicit Matcher(const Regex& regex);

  std::optional<Match> first(std::string_view text) { return search(text, 0); }

  // An empty match that touches the previous one does not count.
  std::optional<Match> after(Match previous, std::string_view text);

 private:
  struct Scratch;

  std::optional<Match> search(std::string_view text, size_t from);

  const Regex* regex_;
  std::shared_ptr<Scratch> scratch_;  // Not unique, as a std::function cannot hold that.
};

}  // namespace tokenmill::tokenizer
