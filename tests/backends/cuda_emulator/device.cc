// A stand-in for the CUDA plug-in, which runs the real kernels on the host.

#include "backends/cuda/device.h"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <memory>
#include <mutex>
#include <numeric>
#include <stdexcept>
#include <string>

#include "backends/cuda/kernels/table.h"

namespace tokenmill::cuda {

struct Graph {
  std::vector<std::function<void()>> work;
};

namespace {

// Hopper's shared memory. Few multiprocessors give each block several tiles, and are still enough
// to split attention.
constexpr Properties kCard = {"Emulated card", 90, 5, 227 * 1024, size_t{4} << 30};
constexpr std::align_val_t kAlignment{256};
// Memory starts as NaNs, as far as tests reach.
constexpr size_t kPoisonedBytes = size_t{4} << 20;

// The card is one, however many Devices are open on it.
struct Card {
  std::mutex mutex;
  std::map<void*, size_t> allocations;

  // TOKENMILL_EMULATED_MEMORY gives its bytes.
  size_t free_bytes() const {
    const char* given = std::getenv("TOKENMILL_EMULATED_MEMORY");
    size_t bytes = given ? std::stoull(given) : kCard.free_bytes;
    for (const auto& [memory, size] : allocations) bytes -= std::min(bytes, size);
    return bytes;
  }
};

Card& card() {
  static Card& instance = *new Card;
  return instance;
}

template <class Instance>
struct Binder {
  static auto value() {
    return +[](const Launch& launch, const void* call) -> std::function<void()> {
      if (launch.threads > Instance::kThreads) throw std::runtime_error("too many threads");
      return [copy = *static_cast<const typename Instance::Call*>(call)] { Instance::run(copy); };
    };
  }
};

void run_grid(const Launch& launch, const std::function<void()>& kernel) {
  const auto [width, height, depth] = launch.blocks;
  if (launch.shared_bytes > kCard.shared_bytes || std::min({width, height, depth}) < 1 ||
      std::max(height, depth) > 65535) {
    throw std::runtime_error("no card takes this launch");
  }
  constexpr size_t kGuardWords = 256;
  std::vector<uint32_t> shared(launch.shared_bytes / sizeof(uint32_t) + kGuardWords);
  for (int i = 0; i < width * height * depth; ++i) {
    std::ranges::fill(shared, UINT32_MAX);
    emulator::block = {launch,
                       {i % width, i / width % height, i / width / height},
                       reinterpret_cast<std::byte*>(shared.data()),
                       nullptr};
    emulator::run_block(kernel);
    if (std::count(shared.end() - kGuardWords, shared.end(), UINT32_MAX) != kGuardWords) {
      throw std::runtime_error("a block wrote past its shared memory");
    }
  }
}

void multiply_plainly(const DenseProduct& product) {
  const auto widened = [&](const uint16_t* halves, size_t count) {
    std::vector<float> values(count);
    std::transform(halves, halves + count, values.begin(),
                   [&](uint16_t half) { return half_of(half, 0, product.bfloat); });
    return values;
  };
  const size_t columns = product.columns;
  const std::vector<float> weights = widened(product.weights, product.rows * columns);
  for (int token = 0; token < product.tokens; ++token) {
    const std::vector<float> x = widened(product.inputs[token], columns);
    for (int row = 0; row < product.rows; ++row) {
      const float sum =
          product.scale * std::transform_reduce(x.begin(), x.end(), &weights[row * columns], 0.0F);
      if (product.narrow_sums) {
        reinterpret_cast<uint16_t*>(product.sums.data)[token * product.sums.stride + row] =
            to_half(sum, product.bfloat);
      } else {
        product.sums[token][row] = sum + (product.add ? product.sums[token][row] : 0);
      }
    }
  }
}

class EmulatedDevice final : public Device {
 public:
  Status describe(Properties& properties) override {
    return alone([&] {
      properties = kCard;
      properties.free_bytes = card().free_bytes();
    });
  }

  Status allocate(size_t bytes, bool on_host, void*& memory) override {
    return alone([&] {
      if (!on_host && bytes > card().free_bytes()) throw std::runtime_error("out of memory");
      memory = std::memset(operator new(bytes, kAlignment), 0xFF, std::min(bytes, kPoisonedBytes));
      if (!on_host) card().allocations[memory] = bytes;
    });
  }

  void release(void* memory, bool) override {
    alone([&] { card().allocations.erase(memory); });
    operator delete(memory, kAlignment);
  }

  Status upload(void* to, const void* from, size_t bytes) override {
    std::memcpy(to, from, bytes);
    return nullptr;
  }

  Status copy(void* to, const void* from, size_t bytes) override {
    return queue([=] { std::memcpy(to, from, bytes); });
  }

  Status clear(void* memory, size_t bytes) override {
    return queue([=] { std::memset(memory, 0, bytes); });
  }

  Status launch(const Launch& launch, const void* call) override {
    std::function<void()> kernel;
    const Status status = alone([&] { kernel = entry_for<Binder>(launch.kernel)(launch, call); });
    return status ? status : queue([=] { run_grid(launch, kernel); });
  }

  Status multiply(const DenseProduct& product) override {
    return queue([=] { multiply_plainly(product); });
  }

  Status replay(Graph* graph) override {
    return queue([=] {
      for (const auto& work : graph->work) work();
    });
  }

  Status finish() override { return captured_ ? "a graph cannot wait" : nullptr; }

  Status begin_graph() override {
    captured_ = std::make_unique<Graph>();
    return nullptr;
  }

  Status end_graph(Graph*& graph) override {
    graph = captured_.release();
    return nullptr;
  }

  void release(Graph* graph) override { delete graph; }

 private:
  static Status alone(const std::function<void()>& work) {
    thread_local std::string message;
    const std::scoped_lock lock(card().mutex);
    try {
      work();
      return nullptr;
    } catch (const std::exception& error) {
      return (message = error.what()).c_str();
    }
  }

  Status queue(const std::function<void()>& work) {
    if (!captured_) return alone(work);
    captured_->work.push_back(work);
    return nullptr;
  }

  std::unique_ptr<Graph> captured_;
};

}  // namespace

extern "C" [[gnu::visibility("default")]] Status tokenmill_open_cuda_device(const char*, int index,
                                                                            Device*& device) {
  // Two, so that the choice of a card can be tested.
  if (index != 0 && index != 1) return "there is no such device; this machine has 2";
  device = new EmulatedDevice;
  return nullptr;
}

}  // namespace tokenmill::cuda
