#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "decode/guidance.h"
#include "model/candidate.h"

// The only code that sees XGrammar.
namespace tokenmill {

class Tokenizer;

// One text's way through a grammar.
class Guide {
 public:
  struct Matcher;

  Guide(std::unique_ptr<Matcher> matcher, GrammarSpan span, std::span<const int32_t> eos_ids);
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
  std::vector<int32_t> forced_tokens() const;
  void restart();

 private:
  enum class State { kBeforePreamble, kFree, kMatching };

  std::unique_ptr<Matcher> matcher_;
  GrammarSpan span_;
  std::vector<int32_t> eos_ids_;
  State state_ = State::kFree;
  std::vector<uint32_t> allowed_;  // a bit for each token
};

// Makes guides for one vocabulary, and remembers the latest grammars. Any thread may use it.
class GrammarCompiler {
 public:
  static constexpr size_t kMaxGrammarBytes = size_t{256} << 10;

  GrammarCompiler(std::shared_ptr<const Tokenizer> tokenizer, size_t vocab_size,
                  std::span<const int32_t> eos_ids);
  ~GrammarCompiler();

  // Fails on a grammar that is malformed, or that could not be enforced in full.
  Guide make_guide(const Guidance& guidance) const;

 private:
  struct Backend;

  std::unique_ptr<Backend> backend_;
};

}  // namespace tokenmill
