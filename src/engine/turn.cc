#include "engine/turn.h"

#include <cmath>

#include "base/error.h"
#include "decode/sampler.h"

namespace tokenmill {

SearchOptions TurnOptions::laid_over(SearchOptions search) const {
  const auto check = [](const char* name, auto value, bool is_valid, const char* range) {
    if (!is_valid || !std::isfinite(value)) fail("{} is {}, and should be {}", name, value, range);
  };
  if (temperature) check("temperature", *temperature, *temperature >= 0, "0 or more");
  if (top_k) check("top_k", *top_k, *top_k >= 0, "0 or more");
  if (top_p) check("top_p", *top_p, *top_p >= 0 && *top_p <= 1, "0 to 1");
  if (const auto& penalty = repetition_penalty) {
    check("repetition_penalty", *penalty, *penalty > 0, "above 0");
  }
  if (const auto& size = no_repeat_ngram_size) {
    check("no_repeat_ngram_size", *size, *size >= 0, "0 or more");
  }
  if (max_generated_tokens > 0 && min_generated_tokens > max_generated_tokens) {
    fail("min_generated_tokens is {}, which is more than max_generated_tokens, {}",
         min_generated_tokens, max_generated_tokens);
  }
  search.do_sample = do_sample.value_or(search.do_sample);
  search.temperature = temperature.value_or(search.temperature);
  search.top_k = top_k.value_or(search.top_k);
  search.top_p = top_p.value_or(search.top_p);
  search.repetition_penalty = repetition_penalty.value_or(search.repetition_penalty);
  search.no_repeat_ngram_size = no_repeat_ngram_size.value_or(search.no_repeat_ngram_size);
  // To a generator, neither cut means greedy. Here it means the whole vocabulary.
  if (search.top_k == 0 && search.top_p == 0) search.top_p = 1;

  const auto refuse_if_idle = [&](const char* name, auto value) {
    if (!is_greedy(search) || !value || *value == 0 || *value == 1) return;
    fail(
        "{} is {}, but the turn is greedy: sampling needs do_sample, a top_k other than 1 and a "
        "temperature above 0",
        name, *value);
  };
  refuse_if_idle("temperature", temperature);
  refuse_if_idle("top_k", top_k);
  refuse_if_idle("top_p", top_p);
  return search;
}

}  // namespace tokenmill
