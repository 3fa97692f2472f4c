#pragma once

#include <tokenmill.h>

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cli/commands.h"

namespace tokenmill::cli {

// Null for no files.
std::unique_ptr<OgaImages> load_images(const std::vector<std::string>& files);

// Streams a chat's replies to standard output, and their reasoning and speed to standard error.
class Responder {
 public:
  Responder(const ModelOptions& model, const ReplyOptions& options,
            const std::optional<std::string>& saved = std::nullopt);

  void answer(const std::string& message, const OgaImages* images);
  void start_over() { chat_.Clear(); }
  void save(const std::string& path) const { chat_.Save(path); }

  // Cuts short the reply under way, and any later one until resume. Safe in a signal handler.
  void interrupt() noexcept;
  void resume() { interrupted_ = false; }
  bool is_interrupted() const { return interrupted_; }

 private:
  void report() const;

  Tokenmill::Chat chat_;
  std::atomic<bool> interrupted_ = false;
};

}  // namespace tokenmill::cli
