#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/tensor.h"
#include "engine/adapters.h"
#include "engine/batch.h"
#include "engine/generator_params.h"
#include "engine/graph_tensors.h"
#include "engine/model.h"
#include "engine/picker.h"
#include "engine/row_sampler.h"
#include "engine/speculation_stats.h"
#include "model/media_encoder.h"

namespace tokenmill {

class Resumer;
class Saver;

// GenAI's generator: rows of tokens that grow in step. One thread uses it at a time, the
// terminate_session option aside. A call that fails changes nothing.
class Generator {
 public:
  // It keeps reading the search options, so that a later change applies from the next token.
  Generator(const std::shared_ptr<const Model>& model,
            std::shared_ptr<const GeneratorParams> params);
  // Goes on from a saved one. `adapters` has those that it used, and may be null.
  Generator(const std::shared_ptr<const Model>& model,
            std::shared_ptr<const GeneratorParams> params, std::shared_ptr<const Adapters> adapters,
            const std::filesystem::path& path);

  void save(const std::filesystem::path& path) const;
  // The same as parts of a chat's file. Only a new generator can resume, and a failure spoils it.
  SavedGenerator save(Saver& saver) const;
  void resume(Resumer& resumer);

  // `tokens` is cut into batch_size equal rows. Runs the model.
  void append_tokens(std::span<const int32_t> tokens);
  // Needs batch_size rows, and pads them on the right.
  void append_rows(TokenRows rows);
  // Likewise, for what the model's MediaEncoder gave.
  void append_prompts(std::span<const EncodedPrompt> prompts);
  // Encodes a processor's tensors, and appends their `input_ids`. Without ids, they wait for the
  // next append.
  void set_inputs(const NamedTensors& tensors);
  void generate_next_token();
  // For a lone row whose caller picks: appends, and samples a token that is not added.
  int32_t sample_after(std::span<const int32_t> tokens, RowSampler& sampler,
                       const SearchOptions& options);
  int32_t sample_after(const EncodedPrompt& prompt, RowSampler& sampler,
                       const SearchOptions& options);
  void rewind_to(size_t count);

  bool is_done() const { return token_count() >= max_length() || picker_->ended(); }
  size_t token_count() const { return batch_.length(); }
  // The latest token of each row, or of each beam.
  std::span<const int32_t> next_tokens() const { return next_tokens_; }
  size_t sequence_count() const { return picker_->result_count(); }
  // Empty for one that does not exist. The memory stays valid for the generator's life.
  std::span<const int32_t> sequence(size_t index) const;

  // Runs the model if the coming token's scores are due.
  void make_logits_pending();
  // Those scores, raw, vocab_size for each row.
  std::span<const float> logits();
  void set_logits(std::span<const float> logits);

  Tensor input(const std::string& name) const { return graph_tensors().input(name); }
  Tensor output(const std::string& name) const;
  // What the decoder does not take waits for the model's MediaEncoder, if it has one.
  void set_model_input(const std::string& name, std::shared_ptr<const Tensor> tensor);
  // Applies to the tokens that have not run yet, over the adapters that are active already.
  void set_active_adapter(const std::shared_ptr<const Adapters>& adapters, const std::string& name);
  const std::vector<AdapterPtr>& active_adapters() const { return active_adapters_; }
  const Adapters* adapters() const { return adapters_.get(); }

  void set_cache_salt(const std::string& salt) { batch_.set_cache_salt(salt); }
  // The first row, as the model sees it.
  const Sequence& context() const { return batch_.rows()[0].context; }

  // Setting terminate_session to "0" or "1" is safe from any thread, and from a signal handler.
  void set_runtime_option(std::string_view key, std::string_view value);
  bool is_terminated() const { return batch_.terminated; }
  const std::atomic<bool>& terminated() const { return batch_.terminated; }

  // Of the first row's latest append, those whose KV came from the prefix cache.
  size_t found_tokens() const { return batch_.found_tokens(); }
  SpeculationStats speculation_stats() const { return batch_.speculation_stats(); }
  const Model& model() const { return batch_.model(); }

 private:
  struct WithoutPrompt {};

  Generator(const std::shared_ptr<const Model>& model,
            std::shared_ptr<const GeneratorParams> params, WithoutPrompt);

  void resume_rows(Resumer& resumer);
  bool pick();
  size_t max_length() const;
  size_t best_count() const { return picker_->best_count(params_->search); }
  void check_running() const;
  void check_room(size_t rows, size_t length, size_t limit) const;
  void check_append(std::span<const EncodedPrompt> prompts, size_t limit) const;
  std::vector<EncodedPrompt> encode(TokenRows rows, NamedTensors media) const;
  void take_prompt(const std::vector<std::vector<int32_t>>& prompt);
  void note_append(std::span<const EncodedPrompt> prompts);
  void append_and_run(std::span<const EncodedPrompt> prompts, size_t best_count);
  void run_model(size_t first, size_t best_count);
  void log_pick() const;
  GraphTensors graph_tensors() const;

  std::shared_ptr<const GeneratorParams> params_;
  size_t capacity_;  // max_length at creation
  Batch batch_;
  std::unique_ptr<Picker> picker_;
  std::vector<int32_t> next_tokens_;
  bool logits_pending_ = false;
  // The first token that a rewind removed, which goes back if none is appended.
  std::optional<EncodedPrompt> removed_;
  NamedTensors waiting_media_;
  // Of each prompt, for the tokens that follow a rewind to 0.
  std::vector<std::shared_ptr<const CrossMemory>> memories_;
  std::string profile_prefix_;
  std::shared_ptr<const Adapters> adapters_;
  std::vector<AdapterPtr> active_adapters_;  // the latest last
};

// GenAI 0.5's whole generation, from the prompt in `params`. Each sequence includes its prompt.
std::vector<std::vector<int32_t>> generate(const std::shared_ptr<const Model>& model,
                                           const std::shared_ptr<const GeneratorParams>& params);

}  // namespace tokenmill
