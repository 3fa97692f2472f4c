#include "backends/cpu/cpu_runner.h"

#include <vector>

#include "backends/cpu/attention.h"
#include "backends/cpu/kv_store.h"
#include "backends/cpu/projector.h"
#include "backends/cpu/weights.h"
#include "base/error.h"

namespace tokenmill::cpu {
namespace {

// A row for each token of a step.
struct Activations {
  explicit Activations(const Transformer& model)
      : residual(kMaxStepTokens, model.shape.hidden_size),
        angles(kMaxStepTokens, 2 * model.rotaries[0].tables.cos->columns()),
        // The last head is read in whole blocks.
        qkv(kMaxStepTokens, model.layers[0].qkv.weight->rows() + kBlock),
        attended(kMaxStepTokens, model.shape.heads * model.shape.head_size) {}

  size_t bytes() const {
    return residual.bytes() + angles.bytes() + qkv.bytes() + attended.bytes();
  }

  Rows residual;
  Rows angles;
  Rows qkv;
  Rows attended;
};

class CpuRunner final : public Runner, PagePool {
 public:
  CpuRunner(const Transformer& model, const Options& options)
      : threads_(options.threads),
        embedding_(model.embedding),
        rotary_(model.rotaries[0].tables),
        weights_(model, options),
        kv_(model.shape, model.layers.size(), options),
        attention_(model, options, kv_),
        projector_(model.shape, options),
        x_(model) {}

  RunnerLimits limits() const override {
    return {kPageSize, kMaxStepTokens, rotary_.cos->rows(), embedding_->rows()};
  }

  AdapterPtr load_adapter(const Adapter&) const override {
    throw Unsupported("this backend takes no adapters");
  }
  PagePool& whole_pages() override { return *this; }
  void add(PageId page) override { kv_.add(page); }
  void remove(PageId page) noexcept override { kv_.remove(page); }
  void copy(PageId from, PageId to) override { kv_.copy(from, to); }

  Tensor read_cache(const KvPages& pages, size_t positions, size_t layer,
                    CachePart part) const override {
    return kv_.read(pages.whole, positions, layer, part);
  }

  // The forward pass.
  void run(std::span<const SequenceStep> batch) override {
    Team team(threads_);
    size_t tokens = embed(team, batch);
    for (size_t index = 0; index < weights_.layers.size(); ++index) {
      const PackedLayer& layer = weights_.layers[index];
      projector_.normed(team, x_.residual, layer.attention_norm, layer.qkv, qkv_rows_);
      attention_.store(team, index, x_.qkv, x_.angles);
      // With the last keys and values stored, the other tokens have no further use.
      if (index + 1 == weights_.layers.size()) tokens = keep_tokens_with_logits(batch);
      attention_.attend(team, index, x_.qkv, x_.attended);
      projector_.add_to(team, x_.residual, tokens, layer.attention_output, x_.attended);
      projector_.add_feed_forward(team, x_.residual, tokens, layer.feed_forward_norm, layer.gate_up,
                                  layer.down);
    }
    projector_.normed(team, x_.residual, weights_.final_norm, weights_.head, logit_rows_);
  }

 private:
  struct Token {
    int32_t id;
    size_t position;
  };

  // Gives each token a row. Returns their number.
  size_t embed(Team& team, std::span<const SequenceStep> batch) {
    tokens_.clear();
    runs_.clear();
    qkv_rows_.clear();
    for (const SequenceStep& step : batch) {
      runs_.push_back({tokens_.size(), step.tokens.size(), step.first_position, step.pages.whole});
      for (size_t i = 0; i < step.tokens.size(); ++i) {
        qkv_rows_.push_back(x_.qkv[tokens_.size()]);
        tokens_.push_back({step.tokens[i], step.first_position + i});
      }
    }
    attention_.plan(runs_);
    team.for_each(tokens_.size(), [&](size_t row, size_t) {
      const auto [id, position] = tokens_[row];
      embedding_->read_floats(id, 1, x_.residual[row]);
      rotary_.cos->read_floats(position, 1, x_.angles[row]);
      rotary_.sin->read_floats(position, 1, x_.angles[row] + rotary_.cos->columns());
    });
    return tokens_.size();
  }

  // Moves those tokens to the first rows. Returns their number.
  size_t keep_tokens_with_logits(std::span<const SequenceStep> batch) {
    const size_t vocab_size = embedding_->rows();
    logit_rows_.clear();
    for (size_t sequence = 0; sequence < batch.size(); ++sequence) {
      TokenRun& run = runs_[sequence];
      const size_t kept = batch[sequence].logits.size() / vocab_size;
      const size_t from = run.first_row + run.count - kept;
      run = {logit_rows_.size(), kept, run.first_position + run.count - kept, run.pages};
      for (size_t i = 0; i < kept; ++i) {
        x_.residual.move_up(from + i, run.first_row + i);
        x_.qkv.move_up(from + i, run.first_row + i);
        logit_rows_.push_back(&batch[sequence].logits[i * vocab_size]);
      }
    }
    attention_.plan(runs_);
    return logit_rows_.size();
  }

  size_t threads_;
  MatrixPtr embedding_;
  RotaryTables rotary_;
  Weights weights_;
  KvStore kv_;
  Attention attention_;
  Projector projector_;
  Activations x_;
  std::vector<Token> tokens_;
  std::vector<TokenRun> runs_;
  std::vector<float*> qkv_rows_;
  std::vector<float*> logit_rows_;
};

}  // namespace

std::unique_ptr<Runner> make_runner(const Transformer& model, const Options& options) {
  return std::make_unique<CpuRunner>(model, options);
}

MemoryNeeds memory_needs(const Transformer& model, const Options& options) {
  return {packed_bytes(model, options),
          Activations(model).bytes() + Projector(model.shape, options).scratch_bytes(),
          KvStore(model.shape, model.layers.size(), options).page_bytes() / kPageSize};
}

}  // namespace tokenmill::cpu
