#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/tensor.h"
#include "model/adapter.h"
#include "model/candidate.h"

namespace tokenmill {

using PageId = uint32_t;
inline constexpr PageId kNoPage = UINT32_MAX;

// The pages of a sequence, in order.
struct KvPages {
  std::span<const PageId> whole;  // for the layers that see every position
  // For those with a sliding window: kNoPage where no query will look any more.
  std::span<const PageId> windowed = {};
};

using ByteSink = std::function<void(std::span<const std::byte>)>;

// The bytes of one kind of page. Ids are small and dense: the engine adds the lowest that is free.
class PagePool {
 public:
  virtual void add(PageId page) = 0;
  virtual void remove(PageId page) noexcept = 0;
  virtual void copy(PageId from, PageId to) = 0;

  // A page's first positions as bytes for a file, which tell nothing of what else the page has
  // held. Where there is no size, the engine runs the tokens again.
  virtual std::optional<size_t> exported_bytes(size_t /*positions*/) const { return std::nullopt; }
  virtual void export_page(PageId, size_t /*positions*/, const ByteSink&) const {}
  virtual void import_page(PageId, size_t /*positions*/, std::span<const std::byte>) {}

 protected:
  ~PagePool() = default;
};

// A runner's own form of an adapter.
class LoadedAdapter {
 public:
  virtual ~LoadedAdapter() = default;

  // Unlike its address, no later adapter has it.
  uint64_t number() const { return number_; }

 private:
  static inline std::atomic<uint64_t> made = 0;
  uint64_t number_ = made++;
};

using AdapterPtr = std::shared_ptr<const LoadedAdapter>;

// A runner's own form of what an encoder made of one input, such as 30 seconds of speech, for the
// decoder's layers to attend to.
class CrossMemory {
 public:
  virtual ~CrossMemory() = default;

  // That input, as [mel bin][frame], which is how a file holds it.
  size_t mel_bins = 0;
  std::vector<float> features;
};

// Qwen-VL turns each part of a head by one of these. They are equal for a token of text.
struct GridPosition {
  int32_t time = 0;
  int32_t row = 0;
  int32_t column = 0;
};

// What the caller binds to a graph's own inputs, beside those that the runner feeds.
struct ExtraInputs {
  const NamedTensors* tensors = nullptr;
  // A tensor whose first dimension is `rows` has a row for each sequence of the caller's batch.
  size_t row = 0;
  size_t rows = 1;
};

// Collects one of a graph's outputs, from each step that runs part of a sequence.
struct OutputTap {
  std::string name;
  std::vector<Tensor> pieces;  // each as a batch of one
};

// One sequence's part in a step.
struct SequenceStep {
  std::span<const int32_t> tokens;  // new, and at least one
  size_t first_position = 0;        // of tokens[0]; the pages hold every earlier position
  KvPages pages;                    // with room for the new tokens
  std::span<float> logits;          // a row for each of the last few tokens, or none
  ExtraInputs extra_inputs = {};
  OutputTap* tap = nullptr;  // never for logits, keys or values, which every runner can give
  std::span<const AdapterPtr> adapters = {};  // the later wins where two have the same part
  bool long_rotary = false;  // whether the whole sequence is longer than short_context
  // In place of logits: for each of the last few tokens, a row of the `best_count` highest,
  // falling, and the lowest id first among equals.
  std::span<Candidate> best = {};
  size_t best_count = 0;
  // For a runner that captures graphs, in place of its own limit: the most sequences that a step
  // with this one may have and still be captured.
  std::optional<size_t> max_graph_batch = std::nullopt;
  // Empty, or for each token the row that the first layer takes, as it is; null for the table's.
  std::span<const float* const> embeddings = {};
  std::span<const GridPosition> grid_positions = {};  // empty where tokens turn by their position
  const CrossMemory* memory = nullptr;
};

struct RunnerLimits {
  // Positions in a page. A runner without pages gives max_positions, so that a sequence has one
  // page, and grows a buffer behind that.
  size_t page_size = 0;
  size_t max_step_tokens = 0;  // over all sequences
  size_t max_positions = 0;
  size_t vocab_size = 0;
  // Whether a step may start before the end of what its pages hold. Recurrent state cannot go back,
  // so the engine then replays the sequence from position 0.
  bool can_truncate = true;
  bool bit_exact = false;  // whether logits are the same in steps of any size and company
  size_t window = 0;  // the most positions that a windowed layer sees; 0 without windowed pages
  // LongRoPE turns every position of a longer sequence differently, so the engine replays one that
  // crosses this length, either way.
  size_t short_context = SIZE_MAX;
  size_t max_best_count = 0;  // 0 where a row of logits costs no more than its best
  size_t embedding_size = 0;  // of a step's embeddings; 0 for a runner that takes none
};

struct MemoryNeeds {
  size_t weights_bytes;
  size_t scratch_bytes;  // with the KV of windowed layers, which stops growing
  size_t kv_bytes_per_token;
};

enum class CachePart { kKeys, kValues };

// A model on a backend. The engine decides which pages a sequence holds; the runner owns their
// bytes. Calls come from one thread at a time.
class Runner {
 public:
  virtual ~Runner() = default;

  virtual RunnerLimits limits() const = 0;

  virtual PagePool& whole_pages() = 0;
  virtual PagePool* windowed_pages() { return nullptr; }

  // The first positions of a layer's cache as the graph has it: [1, KV heads, positions, head
  // size]. Those whose page is gone are 0.
  virtual Tensor read_cache(const KvPages& pages, size_t positions, size_t layer,
                            CachePart part) const = 0;

  // Fails if it does not fit the model. Unlike the rest, this may be called during a step.
  virtual AdapterPtr load_adapter(const Adapter& adapter) const = 0;

  // Runs a ragged batch: stores its keys and values, and writes the logits that it asks for.
  virtual void run(std::span<const SequenceStep> batch) = 0;
};

}  // namespace tokenmill
