#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "decode/guidance.h"
#include "model/candidate.h"

namespace xgrammar {
class CompiledGrammar;
class GrammarMatcher;
}  // namespace xgrammar

namespace tokenmill {

// One text's way through a grammar. A call that fails changes nothing.
class Guide {
 public:
  Guide(const xgrammar::CompiledGrammar& grammar, GrammarSpan span,
        std::span<const int32_t> eos_ids);
  Guide(Guide&&) noexcept;
  Guide& operator=(Guide&&) noexcept;
  ~Guide();

  // Bans the tokens that cannot come next.
  void mask(std::span<float> scores);
  // Cuts `best` down to its first `count` that can come next. False if that does not settle them.
  // Where the grammar allows much, this is far quicker than a mask that has not been made before.
  bool keep_allowed(std::vector<Candidate>& best, size_t count);
  // Takes a token that can come next.
  void accept(int32_t token);
  // The tokens that must come next, as far as there is no choice.
  std::vector<int32_t> forced_tokens();

  // The tokens since the start.
  std::span<const int32_t> accepted() const { return accepted_; }
  void rewind_to(size_t count) noexcept;
  // Takes a saved text, as if each of its tokens had been picked.
  void replay(std::span<const int32_t> tokens);

 private:
  enum class State { kBeforePreamble, kFree, kMatching };

  void catch_up();
  void with_matcher(const std::function<void()>& work);
  void start_over();
  void advance(int32_t token);
  void fill_allowed();

  std::unique_ptr<xgrammar::CompiledGrammar> grammar_;
  bool needs_masks_;
  GrammarSpan span_;
  std::vector<int32_t> eos_ids_;
  std::vector<int32_t> accepted_;

  // These follow from `accepted_`, and are made anew after a rewind or a failure.
  std::unique_ptr<xgrammar::GrammarMatcher> matcher_;
  State state_ = State::kFree;
  std::vector<uint32_t> allowed_;  // a bit for each token
};

}  // namespace tokenmill
