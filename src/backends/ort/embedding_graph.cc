#include "backends/ort/embedding_graph.h"

#include <utility>
#include <vector>

#include "backends/ort/misfit.h"
#include "base/error.h"

namespace tokenmill::ort {
namespace {

// It only copies rows, and runs before each step, when another pool of threads would be in the way.
GraphConfig on_one_thread(GraphConfig graph) {
  int32_t& threads = graph.session_options.intra_op_num_threads;
  if (threads == 0) threads = 1;
  return graph;
}

// [tokens, width] or [files, tokens, width], as the graph takes them. There may be no tokens.
std::vector<int64_t> shape_of_features(const Signature::Port& port, size_t count, size_t width) {
  const auto tokens = static_cast<int64_t>(count);
  const int64_t last = !port.shape.empty() && count == 0 && port.shape.back() > 0
                           ? port.shape.back()
                           : static_cast<int64_t>(width);
  if (port.shape.size() != 3) return {tokens, last};
  if (count == 0 && port.shape[1] > 0) return {0, port.shape[1], last};
  return {1, tokens, last};
}

class RunnerWithIds final : public Runner {
 public:
  RunnerWithIds(std::unique_ptr<Runner> decoder, std::shared_ptr<const EmbeddingGraph> embedding)
      : decoder_(std::move(decoder)), embedding_(std::move(embedding)) {}

  RunnerLimits limits() const override { return decoder_->limits(); }
  PagePool& whole_pages() override { return decoder_->whole_pages(); }
  PagePool* windowed_pages() override { return decoder_->windowed_pages(); }

  Tensor read_cache(const KvPages& pages, size_t positions, size_t layer,
                    CachePart part) const override {
    return decoder_->read_cache(pages, positions, layer, part);
  }

  AdapterPtr load_adapter(const Adapter& adapter) const override {
    return decoder_->load_adapter(adapter);
  }

  // The text of all the sequences is embedded in one run.
  void run(std::span<const SequenceStep> batch) override {
    ids_.clear();
    rows_.clear();
    for (const SequenceStep& step : batch) {
      for (size_t i = 0; i < step.tokens.size(); ++i) {
        rows_.push_back(step.embeddings.empty() ? nullptr : step.embeddings[i]);
        if (rows_.back() == nullptr) ids_.push_back(step.tokens[i]);
      }
    }
    const FloatRows text = ids_.empty() ? FloatRows{} : embedding_->embed(ids_);
    for (size_t next = 0; const float*& row : rows_) {
      if (row == nullptr) row = text.values.get() + next++ * text.width;
    }
    steps_.assign(batch.begin(), batch.end());
    for (size_t first = 0; SequenceStep& step : steps_) {
      step.embeddings = std::span(rows_).subspan(first, step.tokens.size());
      first += step.tokens.size();
    }
    decoder_->run(steps_);
  }

 private:
  std::unique_ptr<Runner> decoder_;
  std::shared_ptr<const EmbeddingGraph> embedding_;
  std::vector<int32_t> ids_;
  std::vector<const float*> rows_;
  std::vector<SequenceStep> steps_;
};

}  // namespace

EmbeddingGraph::EmbeddingGraph(const Config& config, size_t width)
    : graph_(config, on_one_thread(config.embedding.value_or(GraphConfig())), "embedding",
             "inputs_embeds"),
      width_(width) {
  if (width == 0) {
    fail_as_misfit(config, config.decoder,
                   formatted("it has no input \"{}\" for the rows of model.embedding",
                             config.decoder.inputs.at("inputs_embeds")));
  }
}

FloatRows EmbeddingGraph::embed(std::span<const int32_t> placeholders, const std::string& role,
                                FloatRows features) const {
  if (graph_.find_input(role) != nullptr) return run(placeholders, role, features);
  // In GenAI 0.4's folders the graph takes only ids, and the features are the decoder's rows.
  check_width(features, role);
  return features;
}

FloatRows EmbeddingGraph::run(std::span<const int32_t> ids, const std::string& features_role,
                              const FloatRows& features) const {
  FloatRows rows = graph_.run([&](std::string_view role, const Signature::Port& port) -> Tensor {
    if (role == "input_ids") {
      return {ElementType::kInt32, {1, std::ssize(ids)}, const_cast<int32_t*>(ids.data())};
    }
    if (role == features_role) {
      return {ElementType::kFloat32, shape_of_features(port, features.count, features.width),
              features.values.get()};
    }
    if (!role.ends_with("_features")) {
      fail("{} has the input \"{}\", which is neither ids nor features", graph_.filename(), role);
    }
    return {port.type, shape_of_features(port, 0, width_)};
  });
  if (rows.count != ids.size()) {
    fail("{} gave {} rows for {} tokens", graph_.filename(), rows.count, ids.size());
  }
  check_width(rows, "inputs_embeds");
  return rows;
}

void EmbeddingGraph::check_width(const FloatRows& rows, std::string_view what) const {
  if (rows.width == width_) return;
  fail("{} has rows of {} values, and the decoder takes {}", what, rows.width, width_);
}

std::unique_ptr<Runner> taking_ids(std::unique_ptr<Runner> decoder,
                                   std::shared_ptr<const EmbeddingGraph> embedding) {
  return std::make_unique<RunnerWithIds>(std::move(decoder), std::move(embedding));
}

}  // namespace tokenmill::ort
