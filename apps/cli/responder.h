#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "cli/commands.h"
#include "cli/loaded_model.h"

namespace tokenmill::cli {

struct Message {
  std::string role;
  std::string content;
};

// Streams replies to standard output, and their speed to standard error. It keeps the model's
// cache, so a prompt costs only what follows the part that it shares with the previous exchange.
class Responder {
 public:
  Responder(const ModelOptions& model, ReplyOptions options);

  // The reply to a conversation, which the system message and the chat template are added to.
  std::string answer(std::span<const Message> messages);
  // What follows plain text.
  std::string continue_text(const std::string& text);

  // Cuts short the reply under way, and any later one until resume. Safe in a signal handler.
  void interrupt() noexcept;
  void resume();
  bool is_interrupted() const { return interrupted_; }

 private:
  struct Reply;

  std::vector<int32_t> encode(const char* text, const char* add_special_tokens);
  std::string respond(std::span<const int32_t> prompt);
  void prefill(std::span<const int32_t> prompt, Reply& reply);
  void decode(Reply& reply);
  void report(const Reply& reply) const;

  ReplyOptions options_;
  std::unique_ptr<OgaConfig> config_;
  std::unique_ptr<OgaTokenizer> tokenizer_;
  LoadedModel model_;
  std::unique_ptr<OgaGenerator> generator_;
  std::atomic<bool> interrupted_ = false;
};

}  // namespace tokenmill::cli
