#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "text/tokenizer/field.h"
#include "text/tokenizer/vocabulary.h"

// The kinds of step that a tokenizer.json chooses from, in the order that text meets them. Each
// kind has a source file with a table of its types.
namespace tokenmill::tokenizer {

// Takes one piece of valid text after another, never an empty one. Components are shared between
// threads, so each call to encode makes its own chain of sinks, which own the scratch memory.
using TextSink = std::function<void(std::string_view)>;

// Rewrites text.
class Normalizer {
 public:
  virtual ~Normalizer() = default;
  virtual std::string apply(std::string_view text) const = 0;
};
using Normalizers = std::vector<std::unique_ptr<const Normalizer>>;
Normalizers read_normalizers(const Field& field);

// The text after all of the steps. It lies in `buffer`, unless there are none.
std::string_view normalized(const Normalizers& steps, std::string_view text, std::string& buffer);

// Cuts text into words, which no token crosses, and may respell them.
class PreTokenizer {
 public:
  virtual ~PreTokenizer() = default;
  virtual TextSink feeding(TextSink next) const = 0;
};
using PreTokenizers = std::vector<std::unique_ptr<const PreTokenizer>>;
PreTokenizers read_pre_tokenizers(const Field& field);

// Turns each word into ids.
class Model {
 public:
  virtual ~Model() = default;
  virtual const Vocabulary& vocabulary() const = 0;
  virtual TextSink writing_to(std::vector<int32_t>& ids) const = 0;
};
std::unique_ptr<const Model> read_model(const Field& field);

// The special tokens around a text, which is all that post-processors do to a single text's ids.
struct Frame {
  std::vector<int32_t> before;
  std::vector<int32_t> after;
};
Frame read_post_processors(const Field& field);

// Turns a token's spelling back into the bytes that it stands for.
class Decoder {
 public:
  virtual ~Decoder() = default;
  virtual void append(std::string_view spelling, std::string& bytes) const = 0;
};
std::unique_ptr<const Decoder> read_decoder(const Field& field);

}  // namespace tokenmill::tokenizer
