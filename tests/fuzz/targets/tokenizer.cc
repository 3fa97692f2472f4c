// A tokenizer.json, and a text to encode with it and decode again.
#include "text/tokenizer.h"

#include <algorithm>
#include <memory>
#include <vector>

#include "fuzz/harness.h"
#include "text/stream_decoder.h"

namespace tokenmill::fuzz {
namespace {

void decode(const std::shared_ptr<const Tokenizer>& tokenizer, std::span<const int32_t> ids,
            bool skip_special_tokens) {
  const std::string whole = tokenizer->decode(ids, skip_special_tokens);
  StreamDecoder stream(tokenizer);
  std::string streamed;
  for (const int32_t id : ids) {
    const std::string& piece = stream.decode(id, skip_special_tokens);
    expect(is_utf8(piece), "each piece of a stream is UTF-8");
    streamed += piece;
  }
  streamed += stream.finish();
  expect(is_utf8(whole) && streamed == whole, "a stream's pieces make the whole text");
}

void encode(const std::shared_ptr<const Tokenizer>& tokenizer, std::string_view text) {
  const std::vector<int32_t> ids = tokenizer->encode(text, true);
  expect(std::ranges::all_of(ids, [](int32_t id) { return id >= 0; }), "no id is negative");
  expect(tokenizer->encode(text, true) == ids, "the cache of words changes no id");
  decode(tokenizer, ids, false);
  tokenizer->encode_escaped(text);
}

}  // namespace

void run(const Parts& parts) {
  const auto tokenizer = std::make_shared<const Tokenizer>(folder_of(parts) / "tokenizer.json");
  const std::string& text = part(parts, "text");
  attempt([&] { encode(tokenizer, text); });
  tokenizer->token_id(text);
  // Ids that no text gives, some of them unknown.
  std::vector<int32_t> ids;
  for (const unsigned char byte : text) ids.push_back(byte % 64 - 1);
  for (const int32_t id : ids) tokenizer->token_bytes(id);
  decode(tokenizer, ids, true);
}

}  // namespace tokenmill::fuzz
