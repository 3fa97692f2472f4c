#include "decode/candidates.h"

#include <algorithm>
#include <limits>

namespace tokenmill {

void find_best(std::span<const float> scores, size_t count, std::vector<Candidate>& best) {
  best.clear();
  // The score to beat rises quickly, and then nearly every group is passed over by a vector
  // compare.
  constexpr size_t kGroup = 64;
  float threshold = -std::numeric_limits<float>::infinity();
  const auto keep_best = [&] {
    std::nth_element(best.begin(), best.begin() + count - 1, best.end(), ranks_before);
    best.resize(count);
    threshold = best.back().score;
  };
  for (size_t first = 0; first < scores.size(); first += kGroup) {
    const std::span group = scores.subspan(first, std::min(kGroup, scores.size() - first));
    int above = 0;
    for (const float score : group) above += score > threshold;
    if (above == 0) continue;
    for (size_t i = 0; i < group.size(); ++i) {
      if (group[i] > threshold) best.push_back({static_cast<int32_t>(first + i), group[i]});
    }
    if (best.size() >= 2 * count) keep_best();
  }
  if (best.size() > count) keep_best();
  std::ranges::sort(best, ranks_before);
}

}  // namespace tokenmill
