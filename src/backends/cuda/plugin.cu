// The plug-in: a Device on CUDA's runtime and cuBLASLt, with the kernels compiled in.

#include <cublasLt.h>
#include <cuda.h>
#include <cuda_runtime.h>

#include <array>
#include <cstdio>
#include <cstring>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <stdexcept>
#include <string>

#include "backends/cuda/device.h"
#include "backends/cuda/kernels/table.h"

namespace tokenmill::cuda {
namespace {

constexpr int kLeastCapability = 80;
// What cuBLASLt's manual recommends for Hopper, which needs the most.
constexpr size_t kWorkspaceBytes = size_t{32} << 20;

template <class Instance>
__global__ void __launch_bounds__(Instance::kThreads, Instance::kResidentBlocks)
    run_kernel(const __grid_constant__ typename Instance::Call call) {
  Instance::run(call);
}

template <class Instance>
struct Address {
  static const void* value() { return reinterpret_cast<const void*>(run_kernel<Instance>); }
};

void check(cudaError_t error) {
  if (error == cudaSuccess) return;
  cudaGetLastError();  // or a later call would report it again
  throw std::runtime_error(cudaGetErrorString(error));
}

void check(cublasStatus_t status) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  throw std::runtime_error(std::string("cuBLASLt: ") + cublasLtGetStatusString(status));
}

template <class Action>
Status status_of(const Action& action) {
  thread_local char message[512];
  try {
    action();
    return nullptr;
  } catch (const std::exception& error) {
    std::snprintf(message, sizeof message, "%s", error.what());
    return message;
  }
}

template <auto Destroy>
struct Destroyer {
  template <class T>
  void operator()(T* handle) const {
    Destroy(handle);
  }
};

template <class Handle, auto Destroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroyer<Destroy>>;

// From create(&handle, arguments...).
template <class Owner, class Create, class... Arguments>
Owner make(Create create, Arguments... arguments) {
  typename Owner::pointer handle = nullptr;
  check(create(&handle, arguments...));
  return Owner(handle);
}

// Through the runtime, so that the plug-in loads, and can say what is wrong, without a driver.
template <class Function>
Function* driver_function(const char* name) {
  void* function = nullptr;
  check(cudaGetDriverEntryPointByVersion(name, &function, CUDA_VERSION / 1000 * 1000,
                                         cudaEnableDefault));
  return reinterpret_cast<Function*>(function);
}

// Makes a card current for a while. Going back with cudaSetDevice would take memory on card 0 for
// a thread that had none.
class OnCard {
 public:
  explicit OnCard(int index) {
    static auto* const get_current = driver_function<decltype(cuCtxGetCurrent)>("cuCtxGetCurrent");
    static auto* const set_current = driver_function<decltype(cuCtxSetCurrent)>("cuCtxSetCurrent");
    restore_ = set_current;
    get_current(&before_);
    check(cudaSetDevice(index));
  }
  ~OnCard() { restore_(before_); }
  OnCard(const OnCard&) = delete;
  OnCard& operator=(const OnCard&) = delete;

 private:
  CUcontext before_ = nullptr;
  decltype(cuCtxSetCurrent)* restore_;
};

// One shape of product, with the algorithm that cuBLASLt chose for it.
class ProductPlan {
 public:
  ProductPlan(cublasLtHandle_t library, const DenseProduct& product)
      : operation_(make<Operation>(cublasLtMatmulDescCreate, CUBLAS_COMPUTE_32F, CUDA_R_32F)) {
    // cuBLASLt's matrices are columns, so ours are its transposes.
    const cudaDataType type = product.bfloat ? CUDA_R_16BF : CUDA_R_16F;
    weights_ = make<Layout>(cublasLtMatrixLayoutCreate, type, product.columns, product.rows,
                            product.columns);
    inputs_ = make<Layout>(cublasLtMatrixLayoutCreate, type, product.columns, product.tokens,
                           product.inputs.stride);
    sums_ = make<Layout>(cublasLtMatrixLayoutCreate, product.narrow_sums ? type : CUDA_R_32F,
                         product.rows, product.tokens, product.sums.stride);
    const cublasOperation_t transposed = CUBLAS_OP_T;
    check(cublasLtMatmulDescSetAttribute(operation_.get(), CUBLASLT_MATMUL_DESC_TRANSA, &transposed,
                                         sizeof transposed));

    const auto preference = make<Preference>(cublasLtMatmulPreferenceCreate);
    const auto prefer = [&](cublasLtMatmulPreferenceAttributes_t name, auto value) {
      check(cublasLtMatmulPreferenceSetAttribute(preference.get(), name, &value, sizeof value));
    };
    prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, kWorkspaceBytes);
    for (const auto name :
         {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES,
          CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES}) {
      prefer(name, uint32_t{16});
    }
    int found = 0;
    check(cublasLtMatmulAlgoGetHeuristic(library, operation_.get(), weights_.get(), inputs_.get(),
                                         sums_.get(), sums_.get(), preference.get(), 1, &choice_,
                                         &found));
    if (found == 0) check(CUBLAS_STATUS_NOT_SUPPORTED);
  }

  void run(cublasLtHandle_t library, const DenseProduct& product, void* workspace,
           cudaStream_t stream) const {
    const float kept = product.add ? 1 : 0;
    check(cublasLtMatmul(library, operation_.get(), &product.scale, product.weights, weights_.get(),
                         product.inputs.data, inputs_.get(), &kept, product.sums.data, sums_.get(),
                         product.sums.data, sums_.get(), &choice_.algo, workspace, kWorkspaceBytes,
                         stream));
  }

 private:
  using Operation = Owned<cublasLtMatmulDesc_t, cublasLtMatmulDescDestroy>;
  using Layout = Owned<cublasLtMatrixLayout_t, cublasLtMatrixLayoutDestroy>;
  using Preference = Owned<cublasLtMatmulPreference_t, cublasLtMatmulPreferenceDestroy>;

  Operation operation_;
  Layout weights_;
  Layout inputs_;
  Layout sums_;
  cublasLtMatmulHeuristicResult_t choice_;
};

// Freeing memory waits for the whole card, which would spoil a graph that another thread is
// capturing.
std::mutex capturing;

class CudaDevice final : public Device {
 public:
  explicit CudaDevice(int index) : index_(index) {
    check(cudaGetDeviceProperties(&card_, index));
    if (capability() < kLeastCapability) {
      throw std::runtime_error(std::string(card_.name) + " has compute capability " +
                               std::to_string(card_.major) + "." + std::to_string(card_.minor) +
                               ", and the kernels need 8.0 or later");
    }
    const OnCard current(index_);
    cudaFuncAttributes kernel;
    check(cudaFuncGetAttributes(&kernel, Address<Select>::value()));
    // Code that was compiled for an older card does not wait for earlier kernels.
    overlaps_ = kernel.ptxVersion >= 90;
    stream_ = make<Stream>(cudaStreamCreateWithFlags, cudaStreamNonBlocking);
  }

  ~CudaDevice() override {
    on_card([&] {
      const std::scoped_lock lock(capturing);
      workspace_.reset();
      library_.reset();
      stream_.reset();
    });
  }

  Status describe(Properties& properties) override {
    return on_card([&] {
      properties = {.capability = capability(),
                    .multiprocessors = card_.multiProcessorCount,
                    .shared_bytes = static_cast<int>(card_.sharedMemPerBlockOptin)};
      std::snprintf(properties.name, sizeof properties.name, "%s", card_.name);
      size_t total = 0;
      check(cudaMemGetInfo(&properties.free_bytes, &total));
    });
  }

  Status allocate(size_t bytes, bool on_host, void*& memory) override {
    return on_card(
        [&] { check(on_host ? cudaMallocHost(&memory, bytes) : cudaMalloc(&memory, bytes)); });
  }

  void release(void* memory, bool on_host) override {
    on_card([&] {
      const std::scoped_lock lock(capturing);
      check(on_host ? cudaFreeHost(memory) : cudaFree(memory));
    });
  }

  Status upload(void* to, const void* from, size_t bytes) override {
    return on_card([&] {
      check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyHostToDevice, cudaStreamPerThread));
      check(cudaStreamSynchronize(cudaStreamPerThread));
    });
  }

  Status copy(void* to, const void* from, size_t bytes) override {
    return on_card(
        [&] { check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream_.get())); });
  }

  Status clear(void* memory, size_t bytes) override {
    return on_card([&] { check(cudaMemsetAsync(memory, 0, bytes, stream_.get())); });
  }

  Status launch(const Launch& launch, const void* call) override {
    return on_card([&] {
      cudaLaunchAttribute overlap = {.id = cudaLaunchAttributeProgrammaticStreamSerialization};
      overlap.val.programmaticStreamSerializationAllowed = 1;
      const cudaLaunchConfig_t config = {
          .gridDim = dim3(launch.blocks[0], launch.blocks[1], launch.blocks[2]),
          .blockDim = dim3(launch.threads),
          .dynamicSmemBytes = static_cast<size_t>(launch.shared_bytes),
          .stream = stream_.get(),
          .attrs = &overlap,
          .numAttrs = overlaps_ ? 1U : 0U};
      void* arguments[] = {const_cast<void*>(call)};
      check(cudaLaunchKernelExC(&config, prepared(launch.kernel), arguments));
    });
  }

  Status multiply(const DenseProduct& product) override {
    return on_card([&] {
      if (!library_) library_ = make<Library>(cublasLtCreate);
      if (!workspace_)
        workspace_ =
            make<Memory>(static_cast<cudaError_t (*)(void**, size_t)>(cudaMalloc), kWorkspaceBytes);
      // Each length of prompt brings new shapes, and a plan is quick to make again.
      if (plans_.size() == 1024) plans_.clear();
      const Shape shape = {product.rows,          product.columns, product.bfloat,
                           product.inputs.stride, product.tokens,  product.sums.stride,
                           product.narrow_sums};
      plans_.try_emplace(shape, library_.get(), product)
          .first->second.run(library_.get(), product, workspace_.get(), stream_.get());
    });
  }

  Status replay(Graph* graph) override {
    return on_card(
        [&] { check(cudaGraphLaunch(reinterpret_cast<cudaGraphExec_t>(graph), stream_.get())); });
  }

  Status finish() override {
    return on_card([&] { check(cudaStreamSynchronize(stream_.get())); });
  }

  Status begin_graph() override {
    return on_card([&] {
      std::unique_lock lock(capturing);
      check(cudaStreamBeginCapture(stream_.get(), cudaStreamCaptureModeRelaxed));
      capture_ = std::move(lock);
    });
  }

  Status end_graph(Graph*& graph) override {
    const std::unique_lock lock = std::move(capture_);
    return on_card([&] {
      cudaGraph_t captured = nullptr;
      check(cudaStreamEndCapture(stream_.get(), &captured));
      const Owned<cudaGraph_t, cudaGraphDestroy> owner(captured);
      cudaGraphExec_t ready = nullptr;
      check(cudaGraphInstantiate(&ready, captured));
      graph = reinterpret_cast<Graph*>(ready);
    });
  }

  void release(Graph* graph) override {
    on_card([&] { check(cudaGraphExecDestroy(reinterpret_cast<cudaGraphExec_t>(graph))); });
  }

 private:
  using Stream = Owned<cudaStream_t, cudaStreamDestroy>;
  using Library = Owned<cublasLtHandle_t, cublasLtDestroy>;
  using Memory = Owned<void*, cudaFree>;
  using Shape = std::array<int, 7>;

  int capability() const { return card_.major * 10 + card_.minor; }

  template <class Action>
  Status on_card(const Action& action) {
    return status_of([&] {
      const OnCard current(index_);
      action();
    });
  }

  // Kernels overlap on a multiprocessor only if they divide its cache alike, so all take the most
  // shared memory.
  const void* prepared(const Kernel& kernel) {
    const void* address = entry_for<Address>(kernel);
    if (!prepared_.contains(address)) {
      check(cudaFuncSetAttribute(address, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                 static_cast<int>(card_.sharedMemPerBlockOptin)));
      check(cudaFuncSetAttribute(address, cudaFuncAttributePreferredSharedMemoryCarveout,
                                 cudaSharedmemCarveoutMaxShared));
      prepared_.insert(address);
    }
    return address;
  }

  int index_;
  cudaDeviceProp card_;
  bool overlaps_ = false;
  Stream stream_;
  Library library_;
  Memory workspace_;
  std::map<Shape, ProductPlan> plans_;
  std::set<const void*> prepared_;
  std::unique_lock<std::mutex> capture_;
};

void check_card_exists(int index) {
  int driver = 0;
  cudaDriverGetVersion(&driver);
  if (driver == 0) throw std::runtime_error("no NVIDIA driver is installed");
  if (driver / 1000 < CUDA_VERSION / 1000) {
    throw std::runtime_error("the NVIDIA driver is for CUDA " + std::to_string(driver / 1000) +
                             ", and the plug-in needs one for CUDA " +
                             std::to_string(CUDA_VERSION / 1000));
  }
  int count = 0;
  check(cudaGetDeviceCount(&count));
  if (index < 0 || index >= count) {
    throw std::runtime_error("there is no such device; this machine has " + std::to_string(count));
  }
}

}  // namespace

extern "C" [[gnu::visibility("default")]] Status tokenmill_open_cuda_device(const char* version,
                                                                            int index,
                                                                            Device*& device) {
  return status_of([&] {
    if (std::strcmp(version, TOKENMILL_VERSION) != 0) {
      throw std::runtime_error("the plug-in is from Tokenmill " TOKENMILL_VERSION
                               ", and the library from " +
                               std::string(version));
    }
    check_card_exists(index);
    device = new CudaDevice(index);
  });
}

}  // namespace tokenmill::cuda
