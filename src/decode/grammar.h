#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "decode/guidance.h"
#include "decode/guide.h"

namespace tokenmill {

class Tokenizer;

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
