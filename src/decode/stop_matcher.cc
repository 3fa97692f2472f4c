#include "decode/stop_matcher.h"

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace tokenmill {

StopMatcher::StopMatcher(std::vector<std::string> stops) {
  if (stops.size() > kMaxStrings) {
    fail("there are {} stop strings, and the most is {}", stops.size(), kMaxStrings);
  }
  size_t bytes = 0;
  for (const std::string& stop : stops) bytes += stop.size();
  if (bytes > kMaxBytes) {
    fail("the stop strings have {} bytes in all, and the most is {}", bytes, kMaxBytes);
  }
  for (std::string& stop : stops) {
    if (stop.empty()) fail("stop string {} is empty", patterns_.size());
    Pattern pattern{.text = std::move(stop), .borders = {0, 0}};
    for (const char byte : std::string_view(pattern.text).substr(1)) {
      pattern.borders.push_back(pattern.advance(pattern.borders.back(), byte));
    }
    patterns_.push_back(std::move(pattern));
  }
}

size_t StopMatcher::Pattern::advance(size_t from, char byte) const {
  while (from > 0 && text[from] != byte) from = borders[from];
  return text[from] == byte ? from + 1 : 0;
}

std::optional<StopMatcher::Match> StopMatcher::feed(std::string_view piece) {
  std::optional<Match> first;
  for (size_t read = 1; read <= piece.size(); ++read) {
    for (size_t index = 0; index < patterns_.size(); ++index) {
      Pattern& pattern = patterns_[index];
      pattern.matched = pattern.advance(pattern.matched, piece[read - 1]);
      if (pattern.matched < pattern.text.size()) continue;
      const size_t tail = pattern.matched + piece.size() - read;
      if (!first || tail > first->tail) first = Match{index, tail};
      pattern.matched = pattern.borders.back();
    }
  }
  return first;
}

size_t StopMatcher::undecided() const {
  return patterns_.empty() ? 0
                           : std::ranges::max_element(patterns_, {}, &Pattern::matched)->matched;
}

void StopMatcher::restart() {
  for (Pattern& pattern : patterns_) pattern.matched = 0;
}

}  // namespace tokenmill
