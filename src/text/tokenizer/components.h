#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "text/tokenizer/field.h"
#include "text/tokenizer/vocabulary.h"

// The kinds of step that a tokenizer.json chooses from, in the order that text meets them. Each
// kind has a source file with a table of its types. The way back is in decoder.h.
namespace tokenmill::tokenizer {

// Takes one piece of valid text after another, never an empty one. A piece `opens` the text if it
// begins with the first character that the caller gave. Components are shared between threads, so
// each call to encode makes its own chain of sinks, which own the scratch memory.
using TextSink = std::function<void(std::string_view piece, bool opens)>;

// Appends a rewritten text to `result`. Returns false if that no longer begins with what the first
// character became.
using Normalizer = std::function<bool(std::string_view text, std::string& result)>;
using Normalizers = std::vector<Normalizer>;
Normalizers read_normalizers(const Field& field);

// Runs normalizers on one text after another.
class NormalizerChain {
 public:
  explicit NormalizerChain(const Normalizers& steps) : steps_(steps) {}

  // The result is valid until the next call.
  std::string_view apply(std::string_view text);
  bool kept_start() const { return kept_start_; }

 private:
  const Normalizers& steps_;
  std::string text_;
  std::string spare_;
  bool kept_start_ = true;
};

// Cuts text into words, which no token crosses, or respells them.
struct PreTokenizer {
  std::function<TextSink(TextSink next)> feeding;
  bool spells_bytes = false;  // It only puts each word in the byte-level alphabet.
};
using PreTokenizers = std::vector<PreTokenizer>;
PreTokenizers read_pre_tokenizers(const Field& field);

// Turns each word into ids, which depend on nothing else.
class Model {
 public:
  virtual ~Model() = default;
  virtual const Vocabulary& vocabulary() const = 0;
  virtual TextSink writing_to(std::vector<int32_t>& ids) const = 0;
  // A step that cuts words further without changing their ids, if the model knows of one.
  virtual std::optional<PreTokenizer> harmless_cuts() const { return std::nullopt; }
};
std::unique_ptr<const Model> read_model(const Field& field);
std::unique_ptr<const Model> read_bpe(const Field& field);
std::unique_ptr<const Model> read_unigram(const Field& field);

// The special tokens around a text, which is all that post-processors do to a single text's ids.
struct Frame {
  std::vector<int32_t> before;
  std::vector<int32_t> after;
};
Frame read_post_processors(const Field& field);

// The options that Metaspace's pre-tokenizer and its decoder share.
struct Metaspace {
  enum class Prepend { kAlways, kFirst, kNever };

  explicit Metaspace(const Field& field);

  std::string mark;  // Stands for a space.
  Prepend prepend;
};

}  // namespace tokenmill::tokenizer
