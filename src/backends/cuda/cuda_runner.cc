#include "backends/cuda/cuda_runner.h"

#include <algorithm>
#include <climits>
#include <map>
#include <vector>

#include "backends/cuda/attention.h"
#include "backends/cuda/launch_plans.h"
#include "backends/cuda/logits.h"
#include "backends/cuda/projector.h"
#include "base/error.h"
#include "base/log.h"

namespace tokenmill::cuda {
namespace {

// Far more than buckets and kinds of answer make. Each mix of adapters has graphs of its own, so
// there must be some limit.
constexpr size_t kMaxGraphs = 128;

RunnerLimits limits_of(const Transformer& model, const KvCache& kv) {
  return {.page_size = kPageSize,
          .max_step_tokens = kMaxStepTokens,
          .max_positions = std::min<size_t>(max_positions(model), INT_MAX / 2),
          .vocab_size = model.shape.vocab_size,
          .window = kv.layers().window(),
          .short_context = short_context(model),
          .max_best_count = kMaxBest,
          .embedding_size = model.shape.hidden_size};
}

class CudaRunner final : public Runner {
 public:
  CudaRunner(Gpu gpu, const Transformer& model, const Options& options)
      : gpu_(std::move(gpu)),
        max_graph_batch_(options.max_graph_batch),
        shape_(model.shape),
        weights_(gpu_, model),
        kv_(gpu_, model),
        limits_(limits_of(model, kv_)),
        step_(gpu_, model, kv_),
        scratch_(&gpu_),
        attention_(gpu_, scratch_, model, kv_),
        projector_(gpu_, scratch_, model, weights_),
        logits_(gpu_, scratch_, shape_.vocab_size) {}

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

  void run(std::span<const SequenceStep> batch) override {
    step_.upload(batch);
    projector_.prepare_for(step_.rows());
    const auto launch = [&] {
      launch_layers();
      launch_head(0);
    };
    wants_graph(batch) ? gpu_.replay(graph_of(launch)) : launch();
    logits_.deliver(answers_from(0));
    for (size_t first = kFewRows; first < step_.answers().size(); first += kFewRows) {
      launch_head(first);
      logits_.deliver(answers_from(first));
    }
  }

 private:
  // The forward pass.
  void launch_layers() const {
    const RowSet& rows = step_.rows();
    const Rows<float> residual = step_.residual();
    for (const PackedLayer& layer : weights_.layers) {
      const FeedForward& feed_forward = layer.feed_forward;
      projector_.normed(rows, residual, layer.attention_norm, layer.qkv, attention_.qkv());
      attention_.attend(step_, layer.attention, layer.attention_output.linear);
      if (feed_forward.beside_attention) projector_.add_feed_forward(rows, residual, feed_forward);
      projector_.add_to(rows, residual, layer.attention_output, attention_.attended());
      if (!feed_forward.beside_attention) projector_.add_feed_forward(rows, residual, feed_forward);
    }
  }

  void launch_head(size_t first_answer) const {
    const std::span answers = answers_from(first_answer);
    if (answers.empty()) return;
    const RowSet rows = step_.answer_rows(first_answer, answers.size());
    projector_.logits(rows, step_.residual(), logits_.rows());
    if (const int count = Logits::best_count(answers)) logits_.select(rows.count, count);
  }

  std::span<const Answer> answers_from(size_t first) const {
    const std::span rest = step_.answers().subspan(first);
    return rest.first(std::min<size_t>(rest.size(), kFewRows));
  }

  bool wants_graph(std::span<const SequenceStep> batch) const {
    return max_graph_batch_ > 0 && step_.rows().count <= kFewRows &&
           std::ranges::all_of(batch, [&](const SequenceStep& step) {
             return batch.size() <= step.max_graph_batch.value_or(max_graph_batch_);
           });
  }

  Graph& graph_of(const std::function<void()>& launch) {
    std::vector<uint64_t> key = step_.key();
    key.push_back(Logits::best_count(step_.answers()));
    if (const auto found = graphs_.find(key); found != graphs_.end()) return *found->second;
    if (graphs_.size() == kMaxGraphs) graphs_.clear();
    Graph& graph = *graphs_.emplace(std::move(key), gpu_.capture(launch)).first->second;
    log::write(log::Topic::kGraphCapture,
               formatted("captured a graph for steps of up to {} tokens", step_.rows().count));
    return graph;
  }

  Gpu gpu_;
  size_t max_graph_batch_;
  Shape shape_;
  Weights weights_;
  KvCache kv_;
  RunnerLimits limits_;
  Step step_;
  Scratch scratch_;
  Attention attention_;
  Projector projector_;
  Logits logits_;
  std::map<std::vector<uint64_t>, std::shared_ptr<Graph>> graphs_;
};

}  // namespace

Card find_card(int device) {
  const Properties card = Gpu(device).properties();
  return {card.name, card.capability, card.free_bytes};
}

void check_supported(const Transformer& model) {
  const Shape& shape = model.shape;
  if (model.positions || has_cross_attention(model)) {
    throw Unsupported(
        "Tokenmill's CUDA kernels have no learned positions or cross-attention, which Whisper "
        "needs");
  }
  if (shape.hidden_size > kMaxNormSize) {
    throw Unsupported(formatted("the hidden size is {}, and the CUDA kernels take at most {}",
                                shape.hidden_size, kMaxNormSize));
  }
  if (head_width_of(shape.head_size) == 0 || shape.head_size % 2 != 0) {
    throw Unsupported(
        formatted("the head size is {}, and the CUDA kernels take an even one of at most {}",
                  shape.head_size, std::ranges::max(kHeadWidths)));
  }
}

std::unique_ptr<Runner> make_runner(const Transformer& model, const Options& options) {
  check_supported(model);
  Gpu gpu(options.device);
  const MemoryNeeds needs = memory_needs(model);
  gpu.require(needs.weights_bytes + needs.scratch_bytes, "the model");
  return std::make_unique<CudaRunner>(std::move(gpu), model, options);
}

MemoryNeeds memory_needs(const Transformer& model) {
  size_t weights = 0;
  for (const MatrixLayout& layout : layouts_of(model)) weights += layout.bytes();
  Scratch scratch(nullptr);
  Attention::Memory(scratch, model.shape, 0);
  Projector::Memory(scratch, model);
  Logits::Memory(scratch, model.shape.vocab_size);
  const KvLayers layers(model);
  const size_t layer_bytes = layer_bytes_per_token(model.shape);
  return {weights,
          Step::bytes(model) + scratch.bytes() + layers.count(true) * layers.window() * layer_bytes,
          layers.count(false) * layer_bytes};
}

}  // namespace tokenmill::cuda
