// C++ wrappers for tokenmill_c.h, which describes each call. Needs C++17.
#pragma once

#include <cstddef>
#include <exception>
#include <functional>
#include <iterator>
#include <memory>
#include <optional>
#include <string>

#include "ort_genai.h"
#include "tokenmill_c.h"

namespace Tokenmill {

inline const char* Version() { return TokenmillVersion(); }

inline OgaString Inspect(const OgaConfig& config) {
  return Oga::detail::Get<const char*>(TokenmillInspect, &config);
}

inline void RegisterProviderLibrary(const char* name, const char* path) {
  OgaCheckResult(TokenmillRegisterProviderLibrary(name, path));
}

inline void UnregisterProviderLibrary(const char* name) {
  OgaCheckResult(TokenmillUnregisterProviderLibrary(name));
}

// Tells `on_progress` the share that is done. To cancel the load it throws, and so then does this.
inline std::unique_ptr<OgaModel> CreateModel(const OgaConfig& config,
                                             const std::function<void(double)>& on_progress) {
  struct Relay {
    const std::function<void(double)>& call;
    std::exception_ptr thrown;

    static bool OGA_API_CALL Tell(double share, void* context) {
      Relay& self = *static_cast<Relay*>(context);
      try {
        self.call(share);
      } catch (...) {
        self.thrown = std::current_exception();
      }
      return !self.thrown;
    }
  } relay{on_progress, nullptr};
  try {
    return Oga::detail::Own<OgaModel>(TokenmillCreateModelWithProgress, &config, &Relay::Tell,
                                      &relay);
  } catch (...) {
    if (relay.thrown) std::rethrow_exception(relay.thrown);
    throw;
  }
}

inline OgaString GetHubCacheFolder() {
  return Oga::detail::Get<const char*>(TokenmillGetHubCacheFolder);
}

inline void SaveGenerator(const OgaGenerator& generator, const std::string& path) {
  OgaCheckResult(TokenmillGeneratorSave(&generator, path.c_str()));
}

inline std::unique_ptr<OgaGenerator> ResumeGenerator(const OgaModel& model,
                                                     const OgaGeneratorParams& params,
                                                     const std::string& path,
                                                     const OgaAdapters* adapters = nullptr) {
  return Oga::detail::Own<OgaGenerator>(TokenmillResumeGenerator, &model, &params, adapters,
                                        path.c_str());
}

enum class StopReason {
  None = TokenmillStopReason_none,
  End = TokenmillStopReason_end,
  ToolCalls = TokenmillStopReason_tool_calls,
  MaxNewTokens = TokenmillStopReason_max_new_tokens,
  ContextFull = TokenmillStopReason_context_full,
  Cancelled = TokenmillStopReason_cancelled,
  StopString = TokenmillStopReason_stop_string,
};

struct ToolCall {
  std::string id;
  std::string name;
  std::string arguments;  // a JSON object
};

// One of the first three is set, and the others are empty.
struct Piece {
  std::string text;
  std::string reasoning;
  std::optional<ToolCall> tool_call;
  std::string logprobs;  // with that option, a JSON array
};

// The pieces of a chat's latest reply, which is generated as they are read. The chat must outlive
// it.
class Reply {
 public:
  class Iterator {
   public:
    using iterator_category = std::input_iterator_tag;
    using value_type = Piece;
    using difference_type = std::ptrdiff_t;
    using pointer = const Piece*;
    using reference = const Piece&;

    Iterator() = default;
    explicit Iterator(TokenmillChat* chat) : chat_(chat) { ++*this; }

    const Piece& operator*() const { return piece_; }
    const Piece* operator->() const { return &piece_; }
    bool operator==(const Iterator& other) const { return chat_ == other.chat_; }
    bool operator!=(const Iterator& other) const { return chat_ != other.chat_; }

    Iterator& operator++() {
      const auto* next = Oga::detail::Get<const TokenmillPiece*>(TokenmillChatNext, chat_);
      const char* text = TokenmillPieceGetText(next);
      piece_ = {};
      if (next == nullptr) {
        chat_ = nullptr;
      } else if (TokenmillPieceGetKind(next) == TokenmillPieceKind_text) {
        piece_.text = text;
      } else if (TokenmillPieceGetKind(next) == TokenmillPieceKind_reasoning) {
        piece_.reasoning = text;
      } else if (TokenmillPieceGetKind(next) == TokenmillPieceKind_tool_call) {
        piece_.tool_call = {TokenmillPieceGetToolCallId(next), TokenmillPieceGetToolName(next),
                            text};
      }
      if (next != nullptr) piece_.logprobs = TokenmillPieceGetLogprobs(next);
      return *this;
    }
    Iterator operator++(int) {
      Iterator before = *this;
      ++*this;
      return before;
    }

   private:
    TokenmillChat* chat_ = nullptr;  // null at the end
    Piece piece_;
  };

  explicit Reply(TokenmillChat* chat) : chat_(chat) {}

  Iterator begin() const { return Iterator(chat_); }
  static Iterator end() { return {}; }

  // Reads the rest of the reply, and gives its text.
  std::string Text() const {
    std::string text;
    for (const Piece& piece : *this) text += piece.text;
    return text;
  }

 private:
  TokenmillChat* chat_;
};

// `options` are a JSON object, such as R"({"system": "Be brief.", "max_new_tokens": 100})".
class Chat {
 public:
  explicit Chat(const OgaModel& model, const std::string& options = "{}")
      : Chat(Oga::detail::Get<TokenmillChat*>(TokenmillCreateChat, &model, options.c_str())) {}
  // A folder, or the name of a model in the hub cache.
  explicit Chat(const std::string& model, const std::string& options = "{}")
      : Chat(*OgaModel::Create(model.c_str()), options) {}

  static Chat Resume(const OgaModel& model, const std::string& path,
                     const std::string& options = "{}", const OgaAdapters* adapters = nullptr) {
    return Chat(Oga::detail::Get<TokenmillChat*>(TokenmillResumeChat, &model, options.c_str(),
                                                 adapters, path.c_str()));
  }
  void Save(const std::string& path) const {
    OgaCheckResult(TokenmillChatSave(Handle(), path.c_str()));
  }

  [[nodiscard]] Reply Send(const std::string& text, const std::string& options = "{}") {
    OgaCheckResult(TokenmillChatSend(Handle(), Whole(text), options.c_str()));
    return Reply(Handle());
  }
  [[nodiscard]] Reply Send(const std::string& text, const OgaImages& images,
                           const std::string& options = "{}") {
    OgaCheckResult(TokenmillChatSendWithImages(Handle(), Whole(text), &images, options.c_str()));
    return Reply(Handle());
  }
  // Replies to the history as it stands, such as after tool results.
  [[nodiscard]] Reply Respond(const std::string& options = "{}") {
    OgaCheckResult(TokenmillChatSend(Handle(), nullptr, options.c_str()));
    return Reply(Handle());
  }
  // Safe from any thread, and from a signal handler.
  void Cancel() noexcept { TokenmillChatCancel(Handle()); }

  StopReason GetStopReason() const {
    return static_cast<StopReason>(TokenmillChatGetStopReason(Handle()));
  }
  double GetUsage(const char* name) const {
    return Oga::detail::Get<double>(TokenmillChatGetUsage, Handle(), name);
  }

  void AddToolResult(const std::string& call_id, const std::string& result) {
    OgaCheckResult(TokenmillChatAddToolResult(Handle(), call_id.c_str(), Whole(result)));
  }
  std::string GetHistory() const {
    return OgaString(Oga::detail::Get<const char*>(TokenmillChatGetHistory, Handle())).p_;
  }
  void SetHistory(const std::string& json) {
    OgaCheckResult(TokenmillChatSetHistory(Handle(), json.c_str()));
  }
  void SetHistory(const std::string& json, const OgaImages& images) {
    OgaCheckResult(TokenmillChatSetHistoryWithImages(Handle(), json.c_str(), &images));
  }
  void Clear() { SetHistory("[]"); }

  void SetActiveAdapter(OgaAdapters& adapters, const char* name) {
    OgaCheckResult(TokenmillChatSetActiveAdapter(Handle(), &adapters, name));
  }

  // For the C API. The chat still owns it.
  TokenmillChat* Handle() const noexcept { return handle_.get(); }

 private:
  explicit Chat(TokenmillChat* handle) : handle_(handle, TokenmillDestroyChat) {}

  static const char* Whole(const std::string& text) {
    const size_t nul = text.find('\0');
    if (nul == std::string::npos) return text.c_str();
    throw std::runtime_error("the text has a NUL character at byte " + std::to_string(nul));
  }

  std::unique_ptr<TokenmillChat, decltype(&TokenmillDestroyChat)> handle_;
};

struct Segment {
  double start = 0;  // in seconds
  double end = 0;
  std::string text;
};

// One recording, which is transcribed as it is read: while (auto segment = transcription.Next()).
class Transcription {
 public:
  // Takes ownership.
  explicit Transcription(TokenmillTranscription* handle)
      : handle_(handle, TokenmillDestroyTranscription) {}

  std::optional<Segment> Next() {
    const auto* next =
        Oga::detail::Get<const TokenmillSegment*>(TokenmillTranscriptionNext, Handle());
    if (next == nullptr) return std::nullopt;
    return Segment{TokenmillSegmentGetStart(next), TokenmillSegmentGetEnd(next),
                   TokenmillSegmentGetText(next)};
  }
  // Reads the rest, and gives its text.
  std::string Text() {
    std::string text;
    while (const auto segment = Next()) text += segment->text;
    return text;
  }

  // These four are safe from any thread.
  void Cancel() noexcept { TokenmillTranscriptionCancel(Handle()); }
  const char* GetLanguage() const { return TokenmillTranscriptionGetLanguage(Handle()); }
  double GetPosition() const { return TokenmillTranscriptionGetPosition(Handle()); }
  double GetDuration() const { return TokenmillTranscriptionGetDuration(Handle()); }

  // For the C API. The transcription still owns it.
  TokenmillTranscription* Handle() const noexcept { return handle_.get(); }

 private:
  std::unique_ptr<TokenmillTranscription, decltype(&TokenmillDestroyTranscription)> handle_;
};

// `options` are a JSON object, such as R"({"language": "de", "translate": true})".
class Transcriber {
 public:
  explicit Transcriber(const OgaModel& model)
      : handle_(Oga::detail::Get<TokenmillTranscriber*>(TokenmillCreateTranscriber, &model),
                TokenmillDestroyTranscriber) {}
  // A folder, or the name of a model in the hub cache.
  explicit Transcriber(const std::string& model) : Transcriber(*OgaModel::Create(model.c_str())) {}

  [[nodiscard]] Transcription TranscribeFile(const std::string& path,
                                             const std::string& options = "{}") const {
    return Transcription(Oga::detail::Get<TokenmillTranscription*>(
        TokenmillTranscribeFile, handle_.get(), path.c_str(), options.c_str()));
  }
  [[nodiscard]] Transcription TranscribeBytes(const void* bytes, size_t size,
                                              const std::string& options = "{}") const {
    return Transcription(Oga::detail::Get<TokenmillTranscription*>(
        TokenmillTranscribeBytes, handle_.get(), bytes, size, options.c_str()));
  }

 private:
  std::unique_ptr<TokenmillTranscriber, decltype(&TokenmillDestroyTranscriber)> handle_;
};

}  // namespace Tokenmill
