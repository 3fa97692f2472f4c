// A model's reply, as it is split into text, reasoning and tool calls.
#include <random>
#include <vector>

#include "fuzz/harness.h"
#include "text/jinja/json_reader.h"
#include "text/reply_parser.h"
#include "text/tokenizer/utf8.h"

namespace tokenmill::fuzz {
namespace {

// Feeds it up to `longest` bytes at a time, and joins the neighbouring pieces of text or reasoning.
std::vector<ReplyPiece> parse(ReplyParser parser, std::string_view reply, size_t longest) {
  for (std::minstd_rand random; !reply.empty();) {
    size_t size = std::min(1 + random() % longest, reply.size());
    while (size < reply.size() && utf8::is_continuation(reply[size])) ++size;
    parser.feed(reply.substr(0, size));
    reply.remove_prefix(size);
  }
  parser.finish();
  std::vector<ReplyPiece> pieces;
  while (const auto piece = parser.take_piece()) {
    expect(!piece->text.empty() && is_utf8(piece->text), "a piece is whole characters");
    if (piece->kind != ReplyPiece::kToolCall && !pieces.empty() &&
        pieces.back().kind == piece->kind) {
      pieces.back().text += piece->text;
    } else {
      pieces.push_back(*piece);
    }
  }
  return pieces;
}

void check(const ReplyParser& parser, std::string_view reply) {
  const std::vector<ReplyPiece> pieces = parse(parser, reply, SIZE_MAX);
  for (const size_t longest : {1, 12}) {
    expect(parse(parser, reply, longest) == pieces, "the cuts change nothing");
  }
  for (const ReplyPiece& piece : pieces) {
    if (piece.kind != ReplyPiece::kToolCall) continue;
    expect(!piece.tool_name.empty() && is_utf8(piece.tool_name), "a call has a name");
    jinja::read_json_as(jinja::Type::kDict, piece.text, "a call's arguments");
  }
  const auto is_text = [](const ReplyPiece& piece) { return piece.kind == ReplyPiece::kText; };
  if (pieces.size() == 1 && is_text(pieces[0])) {
    expect(reply.ends_with(pieces[0].text), "what is not a call stays text");
  }
}

}  // namespace

void run(const Parts& parts) {
  std::string reply;
  utf8::append_repaired(part(parts, "reply"), reply);
  try {
    check({"", {"add", "get_weather"}}, reply);
    check({"<think>\n", {}}, reply);
  } catch (const Error& error) {
    expect(false, formatted("no reply is refused, but {}", error.what()));
  }
}

}  // namespace tokenmill::fuzz
