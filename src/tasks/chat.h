#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "engine/adapters.h"
#include "engine/generator.h"
#include "engine/model.h"
#include "tasks/chat_images.h"
#include "tasks/chat_options.h"
#include "tasks/history.h"
#include "text/chat_template.h"
#include "text/reply_parser.h"
#include "text/tokenizer.h"

namespace tokenmill {

enum class StopReason {
  kNone,
  kEnd,
  kToolCalls,
  kMaxNewTokens,
  kContextFull,
  kCancelled,
  kStopString
};

// A conversation, and the model's cache of it. tokenmill_c.h describes each call. One thread uses
// it at a time, `cancel` aside.
class Chat {
 public:
  Chat(const std::shared_ptr<const Model>& model, std::string_view options);
  // Goes on from a saved one, whose options these replace key by key. `adapters` may be null.
  Chat(const std::shared_ptr<const Model>& model, std::string_view options,
       std::shared_ptr<const Adapters> adapters, const std::filesystem::path& path);
  ~Chat();

  void save(const std::filesystem::path& path) const;

  void send(std::optional<std::string_view> text, std::span<const Image> images,
            std::string_view options);
  // Nothing once the reply has stopped.
  std::optional<ReplyPiece> next();
  void cancel() noexcept { set_cancelled(true); }

  StopReason stop_reason() const;
  double usage(std::string_view name) const;

  void add_tool_result(std::string_view call_id, std::string_view result);
  History history() const;
  void set_history(std::string_view json, std::span<const Image> images);
  void set_active_adapter(const std::shared_ptr<const Adapters>& adapters, const std::string& name);

 private:
  struct Prompt;
  struct Reply;
  struct Usage {
    size_t prompt_tokens = 0;
    size_t cached_tokens = 0;
    size_t generated_tokens = 0;
    size_t reasoning_tokens = 0;
    size_t dropped_messages = 0;
    double prompt_seconds = 0;
    double generation_seconds = 0;
  };

  ChatOptions options_with(std::string_view overrides) const;
  Prompt write_prompt(History history, const ChatOptions& options) const;
  ExpandedPrompt tokenise(std::string_view text, const History& history, bool raw) const;
  Prompt make_room(const History& history, const ChatOptions& options, size_t reply_tokens) const;
  void step();
  bool drop_turns();
  void run_prompt();
  void pick_token_after(const EncodedPrompt& prompt);
  ReplyPiece hand_out(ReplyPiece piece);
  void close_reply(StopReason reason);
  void set_cancelled(bool cancelled) noexcept;

  std::shared_ptr<const Tokenizer> tokenizer_;
  ChatTemplate template_;
  Generator generator_;
  ChatImages images_;
  EncodedPrompt held_media_;  // without tokens: what else decides the generator's KV
  std::string options_;

  History history_;               // from before the reply under way
  std::unique_ptr<Reply> reply_;  // null unless one is
  StopReason stop_reason_ = StopReason::kNone;
  Usage usage_;
  size_t calls_made_ = 0;
};

}  // namespace tokenmill
