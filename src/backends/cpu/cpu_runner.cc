#include "backends/cpu/cpu_runner.h"

#include <algorithm>
#include <vector>

#include "backends/cpu/attention.h"
#include "backends/cpu/cross_attention.h"
#include "backends/cpu/kv_cache.h"
#include "backends/cpu/projector.h"
#include "backends/cpu/weights.h"

namespace tokenmill::cpu {
namespace {

// A row for each token of a step.
struct Activations {
  explicit Activations(const Transformer& model)
      : residual(kMaxStepTokens, model.shape.hidden_size),
        // The last head is read in whole blocks.
        qkv(kMaxStepTokens, size_of(LinearRole::kQkv, model.shape).outputs + kBlock),
        attended(kMaxStepTokens, model.shape.heads * model.shape.head_size),
        added(model.positions ? kMaxStepTokens : 0, model.shape.hidden_size) {}

  size_t bytes() const { return residual.bytes() + qkv.bytes() + attended.bytes() + added.bytes(); }

  Rows residual;
  Rows qkv;
  Rows attended;
  Rows added;  // learned positions
};

RunnerLimits limits_of(const Transformer& model, const KvCache& kv) {
  return {.page_size = kPageSize,
          .max_step_tokens = kMaxStepTokens,
          .max_positions = max_positions(model),
          .vocab_size = model.shape.vocab_size,
          .bit_exact = true,
          .window = kv.window(),
          .short_context = short_context(model),
          .embedding_size = model.shape.hidden_size};
}

class CpuRunner final : public Runner {
 public:
  CpuRunner(const Transformer& model, const Options& options)
      : threads_(options.threads),
        shape_(model.shape),
        embedding_(model.embedding),
        embedding_scale_(model.embedding_scale),
        positions_(model.positions),
        weights_(model, options),
        kv_(model, options),
        limits_(limits_of(model, kv_)),
        attention_(model, options, kv_),
        memory_attention_(model, options),
        projector_(model, options, weights_.own_updates),
        x_(model) {}

  RunnerLimits limits() const override { return limits_; }
  PagePool& whole_pages() override { return kv_.whole_pages(); }
  PagePool* windowed_pages() override { return kv_.windowed_pages(); }

  Tensor read_cache(const KvPages& pages, size_t positions, size_t layer,
                    CachePart part) const override {
    return kv_.read(pages, positions, layer, part);
  }

  AdapterPtr load_adapter(const Adapter& adapter) const override {
    for (const LowRank& update : adapter.updates) validate(update, shape_, weights_.layers.size());
    return std::make_shared<PackedAdapter>(weights_.pack_adapter(adapter.updates));
  }

  // The forward pass.
  void run(std::span<const SequenceStep> batch) override {
    Team team(threads_);
    embed(team, batch);
    for (const PackedLayer& layer : weights_.layers) run_layer(team, layer);
    projector_.logits(team, x_.residual, weights_.final_norm, weights_.head, logit_rows_);
  }

 private:
  // Each block norms the residual, and adds its result to it. projector.h has the formulas.
  void run_layer(Team& team, const PackedLayer& layer) {
    projector_.normed(team, x_.residual, layer.attention_norm, layer.qkv, x_.qkv);
    attention_.store(team, layer.attention, x_.qkv);  // after the rotary embedding
    // With the last keys and values stored, the other tokens have no further use.
    if (&layer == &weights_.layers.back()) keep_tokens_with_logits();
    attention_.attend(team, layer.attention, x_.qkv, x_.attended);

    const FeedForward& feed_forward = layer.feed_forward;
    if (feed_forward.beside_attention) projector_.add_feed_forward(team, x_.residual, feed_forward);
    projector_.add_to(team, x_.residual, layer.attention_output, x_.attended);
    if (const auto& cross = layer.cross_attention) {
      add_cross_attention(team, *cross, layer.attention.index);
    }
    if (!feed_forward.beside_attention) {
      projector_.add_feed_forward(team, x_.residual, feed_forward);
    }
  }

  // Whisper's decoder attends to its clip too.
  void add_cross_attention(Team& team, const PackedCrossAttention& cross, size_t layer) {
    projector_.normed(team, x_.residual, cross.norm, cross.query, x_.attended);
    memory_attention_.attend(team, runs_, layer, x_.attended);
    projector_.add_to(team, x_.residual, cross.output, x_.attended);
  }

  // Gives each token a row.
  void embed(Team& team, std::span<const SequenceStep> batch) {
    tokens_.clear();
    runs_.clear();
    for (const SequenceStep& step : batch) {
      runs_.push_back({tokens_.size(), step.tokens.size(), step.first_position, &step});
      for (size_t i = 0; i < step.tokens.size(); ++i) tokens_.emplace_back(step, i);
    }
    plan();
    team.for_each(tokens_.size(), [&](size_t row, size_t) {
      const TokenInput& token = tokens_[row];
      const std::span values(x_.residual[row], shape_.hidden_size);
      token.read_embedding(embedding_.get(), embedding_scale_, values);
      if (positions_) add_position(token.position(), values, x_.added[row]);
      attention_.read_angles(row, token);
    });
  }

  void add_position(size_t position, std::span<float> values, float* scratch) const {
    positions_->read_floats(position, 1, scratch);
    for (size_t i = 0; i < values.size(); ++i) values[i] += scratch[i];
  }

  // Moves those tokens to the first rows.
  void keep_tokens_with_logits() {
    logit_rows_.clear();
    for (TokenRun& run : runs_) {
      const std::span logits = run.step->logits;
      const size_t kept = logits.size() / shape_.vocab_size;
      const size_t from = run.first_row + run.count - kept;
      run = {logit_rows_.size(), kept, run.first_position + run.count - kept, run.step};
      for (size_t i = 0; i < kept; ++i) {
        x_.residual.move_up(from + i, run.first_row + i);
        x_.qkv.move_up(from + i, run.first_row + i);
        logit_rows_.push_back(&logits[i * shape_.vocab_size]);
      }
    }
    plan();
  }

  void plan() {
    attention_.plan(runs_);
    projector_.plan(runs_);
  }

  size_t threads_;
  Shape shape_;
  MatrixPtr embedding_;
  float embedding_scale_;
  MatrixPtr positions_;
  Weights weights_;
  KvCache kv_;
  RunnerLimits limits_;
  Attention attention_;
  MemoryAttention memory_attention_;
  Projector projector_;
  Activations x_;
  std::vector<TokenInput> tokens_;
  std::vector<TokenRun> runs_;
  std::vector<float*> logit_rows_;
};

}  // namespace

std::unique_ptr<Runner> make_runner(const Transformer& model, const Options& options) {
  return std::make_unique<CpuRunner>(model, options);
}

MemoryNeeds memory_needs(const Transformer& model, const Options& options) {
  const KvCache kv(model, options);
  const size_t scratch = Activations(model).bytes() + Projector(model, options, {}).scratch_bytes();
  return {packed_bytes(model, options), scratch + kv.window_bytes(), kv.bytes_per_token()};
}

size_t kv_bytes_per_token(const Transformer& model, const Options& options) {
  return KvCache(model, options).layer_bytes_per_token() * model.layers.size();
}

}  // namespace tokenmill::cpu
