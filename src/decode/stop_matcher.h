#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tokenmill {

// Looks for stop strings in a text that arrives in pieces, in time linear in its length.
class StopMatcher {
 public:
  static constexpr size_t kMaxStrings = 16;
  static constexpr size_t kMaxBytes = 16384;  // of them all

  struct Match {
    size_t index;  // of the stop string
    size_t tail;   // the bytes from its start to the end of the text so far
  };

  StopMatcher() = default;
  // Fails on an empty string, and past those limits.
  explicit StopMatcher(std::vector<std::string> stops);

  // Of the matches that end in `piece`, the one that starts first. Among those that start together
  // it is the shortest, and then the first in the list.
  std::optional<Match> feed(std::string_view piece);
  // How many bytes at the end of the text may yet begin a match. If the text and the stop strings
  // are valid UTF-8, they are whole characters.
  size_t undecided() const;
  // What is fed next starts a new text.
  void restart();

 private:
  // Knuth, Morris and Pratt's automaton.
  struct Pattern {
    std::string text;
    std::vector<size_t> borders;  // of each prefix, the longest shorter one that also ends it
    size_t matched = 0;

    size_t advance(size_t from, char byte) const;
  };

  std::vector<Pattern> patterns_;
};

}  // namespace tokenmill
