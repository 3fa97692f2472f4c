#include "text/stream_decoder.h"

#include <utility>

#include "text/tokenizer/utf8.h"

namespace tokenmill {

StreamDecoder::StreamDecoder(std::shared_ptr<const Tokenizer> tokenizer)
    : tokenizer_(std::move(tokenizer)) {}

const std::string& StreamDecoder::decode(int32_t id, bool skip_special_tokens) {
  tokenizer_->append_bytes(id, skip_special_tokens, unfinished_);
  piece_.clear();
  const size_t held_back = utf8::append_repaired(unfinished_, piece_).size();
  unfinished_.erase(0, unfinished_.size() - held_back);
  return piece_;
}

}  // namespace tokenmill
