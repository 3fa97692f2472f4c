#include "tasks/chat.h"

#include <optional>

#include "capi/boundary.h"
#include "capi/handles.h"
#include "tokenmill_c.h"

using namespace tokenmill;
using namespace tokenmill::capi;

struct TokenmillPiece {
  ReplyPiece piece;
};

struct TokenmillChat {
  Chat chat;
  TokenmillPiece lent = {};
};

static_assert(static_cast<int>(StopReason::kStopString) == TokenmillStopReason_stop_string);
static_assert(static_cast<int>(ReplyPiece::kToolCall) == TokenmillPieceKind_tool_call);

namespace {

std::optional<std::string_view> if_any(const char* text) {
  return text == nullptr ? std::nullopt : std::optional<std::string_view>(text);
}

std::span<const Image> if_any(const OgaImages* images) {
  return images == nullptr ? std::span<const Image>() : images->images;
}

}  // namespace

OgaResult* TokenmillCreateChat(const OgaModel* model, const char* options, TokenmillChat** out) {
  return guarded({REQUIRED(model), REQUIRED(out)},
                 [&] { *out = new TokenmillChat{Chat(model->model, or_empty(options))}; });
}

OgaResult* TokenmillResumeChat(const OgaModel* model, const char* options,
                               const OgaAdapters* adapters, const char* path, TokenmillChat** out) {
  return guarded({REQUIRED(model), REQUIRED(path), REQUIRED(out)}, [&] {
    const auto set = adapters != nullptr ? adapters->adapters : nullptr;
    *out = new TokenmillChat{Chat(model->model, or_empty(options), set, path)};
  });
}

OgaResult* TokenmillChatSave(const TokenmillChat* chat, const char* path) {
  return guarded({REQUIRED(chat), REQUIRED(path)}, [&] { chat->chat.save(path); });
}

void TokenmillDestroyChat(TokenmillChat* chat) { destroy(chat); }

OgaResult* TokenmillChatSend(TokenmillChat* chat, const char* text, const char* options) {
  return guarded({REQUIRED(chat)}, [&] { chat->chat.send(if_any(text), {}, or_empty(options)); });
}

OgaResult* TokenmillChatSendWithImages(TokenmillChat* chat, const char* text,
                                       const OgaImages* images, const char* options) {
  return guarded({REQUIRED(chat)},
                 [&] { chat->chat.send(if_any(text), if_any(images), or_empty(options)); });
}

OgaResult* TokenmillChatNext(TokenmillChat* chat, const TokenmillPiece** piece) {
  return guarded({REQUIRED(chat), REQUIRED(piece)}, [&] {
    std::optional<ReplyPiece> next = chat->chat.next();
    *piece = next ? &chat->lent : nullptr;
    if (next) chat->lent.piece = std::move(*next);
  });
}

void TokenmillChatCancel(TokenmillChat* chat) {
  if (chat != nullptr) chat->chat.cancel();
}

TokenmillStopReason TokenmillChatGetStopReason(const TokenmillChat* chat) {
  if (chat == nullptr) return TokenmillStopReason_none;
  return static_cast<TokenmillStopReason>(chat->chat.stop_reason());
}

OgaResult* TokenmillChatGetUsage(const TokenmillChat* chat, const char* name, double* value) {
  return guarded({REQUIRED(chat), REQUIRED(name), REQUIRED(value)},
                 [&] { *value = chat->chat.usage(name); });
}

OgaResult* TokenmillChatAddToolResult(TokenmillChat* chat, const char* call_id,
                                      const char* result) {
  return guarded({REQUIRED(chat), REQUIRED(call_id), REQUIRED(result)},
                 [&] { chat->chat.add_tool_result(call_id, result); });
}

OgaResult* TokenmillChatGetHistory(const TokenmillChat* chat, const char** json) {
  return guarded({REQUIRED(chat), REQUIRED(json)},
                 [&] { *json = owned_string(chat->chat.history().to_json()); });
}

OgaResult* TokenmillChatSetHistory(TokenmillChat* chat, const char* json) {
  return guarded({REQUIRED(chat), REQUIRED(json)}, [&] { chat->chat.set_history(json, {}); });
}

OgaResult* TokenmillChatSetHistoryWithImages(TokenmillChat* chat, const char* json,
                                             const OgaImages* images) {
  return guarded({REQUIRED(chat), REQUIRED(json)},
                 [&] { chat->chat.set_history(json, if_any(images)); });
}

OgaResult* TokenmillChatSetActiveAdapter(TokenmillChat* chat, OgaAdapters* adapters,
                                         const char* name) {
  return guarded({REQUIRED(chat), REQUIRED(adapters), REQUIRED(name)},
                 [&] { chat->chat.set_active_adapter(adapters->adapters, name); });
}

TokenmillPieceKind TokenmillPieceGetKind(const TokenmillPiece* piece) {
  if (piece == nullptr) return TokenmillPieceKind_text;
  return static_cast<TokenmillPieceKind>(piece->piece.kind);
}

const char* TokenmillPieceGetText(const TokenmillPiece* piece) {
  return piece == nullptr ? nullptr : piece->piece.text.c_str();
}

const char* TokenmillPieceGetToolName(const TokenmillPiece* piece) {
  return piece == nullptr ? nullptr : piece->piece.tool_name.c_str();
}

const char* TokenmillPieceGetToolCallId(const TokenmillPiece* piece) {
  return piece == nullptr ? nullptr : piece->piece.call_id.c_str();
}

const char* TokenmillPieceGetLogprobs(const TokenmillPiece* piece) {
  return piece == nullptr ? nullptr : piece->piece.logprobs.c_str();
}
