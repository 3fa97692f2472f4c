#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/tensor.h"
#include "model/config.h"
#include "text/chat_template.h"
#include "text/stream_decoder.h"
#include "text/tokenizer.h"

namespace tokenmill {

enum class MarkerToken { kToolCallBegin, kToolCallEnd, kReasoningBegin, kReasoningEnd };

// A model's config or, for a folder that holds only a tokenizer, one with just its token ids.
Config load_tokenizer_config(std::string_view folder_or_hub_name);

// GenAI's tokenizer object: a model's vocabulary, token ids and chat template, and the options that
// apply to them. Any thread may use it, while another changes the options.
class ModelTokenizer {
 public:
  struct Option {
    std::string_view key;
    std::string_view value;
  };

  // Decodes a token at a time, with the options as they are at each call. For one thread at a time.
  class Stream {
   public:
    explicit Stream(std::shared_ptr<const ModelTokenizer> tokenizer);

    // Valid until the next call.
    const std::string& decode(int32_t token);

   private:
    std::shared_ptr<const ModelTokenizer> tokenizer_;
    StreamDecoder decoder_;
  };

  // Reads the folder's tokenizer, unless it is given.
  explicit ModelTokenizer(Config config, std::shared_ptr<const Tokenizer> tokenizer = nullptr);

  // Applies all of `changes`, or none.
  void update_options(std::span<const Option> changes);

  std::vector<int32_t> encode(std::string_view text) const;
  std::string decode(std::span<const int32_t> tokens) const;
  // A batch is int32 [rows, longest row], padded on the right. A large one takes a turn on the
  // thread pool.
  Tensor encode_batch(std::span<const std::string_view> texts) const;
  std::vector<std::string> decode_batch(const Tensor& batch) const;

  // The option chat_template_kwargs takes the place of the request's variables.
  std::string apply_chat_template(ChatRequest request) const;

  // -1 if the vocabulary lacks it.
  int32_t token_id(std::string_view spelling) const;
  // Fails if the model has none.
  int32_t token_id(MarkerToken marker) const;
  const Config& config() const { return config_; }

 private:
  struct Options {
    bool add_special_tokens = false;
    bool skip_special_tokens = true;
    std::string chat_template_kwargs;
  };

  // Never changed once shared, so that a long call needs no lock.
  std::shared_ptr<const Options> options() const;

  Config config_;
  std::shared_ptr<const Tokenizer> tokenizer_;
  ChatTemplate chat_template_;
  mutable std::mutex options_mutex_;
  std::shared_ptr<const Options> options_;
};

}  // namespace tokenmill
