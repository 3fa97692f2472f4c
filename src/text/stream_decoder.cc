#include "text/stream_decoder.h"

#include <utility>

namespace tokenmill {

StreamDecoder::StreamDecoder(std::shared_ptr<const Tokenizer> tokenizer)
    : tokenizer_(std::move(tokenizer)), decoder_(tokenizer_->new_decoder()) {}

const std::string& StreamDecoder::decode(int32_t id, bool skip_special_tokens) {
  piece_.clear();
  tokenizer_->append_text(id, skip_special_tokens, decoder_, piece_);
  return piece_;
}

const std::string& StreamDecoder::finish() {
  piece_.clear();
  decoder_.finish(piece_);
  return piece_;
}

}  // namespace tokenmill
