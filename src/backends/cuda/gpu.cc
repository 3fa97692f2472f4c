#include "backends/cuda/gpu.h"

#include <algorithm>

#include "base/error.h"
#include "base/os/environment.h"
#include "base/os/shared_library.h"

namespace tokenmill::cuda {
namespace {

OpenDevice* load_plugin() {
  const std::filesystem::path path = environment_variable("TOKENMILL_CUDA_LIB")
                                         .value_or(own_library_folder() / "libtokenmill-cuda.so");
  try {
    return SharedLibrary(path).function<OpenDevice>(kOpenDevice);
  } catch (const Error& error) {
    fail(
        "the CUDA plug-in could not be loaded ({}). `./dev build --cuda` makes it, and it needs "
        "CUDA 13's cuBLASLt; "
        "put it beside the library, or set TOKENMILL_CUDA_LIB to its path",
        error.what());
  }
}

size_t megabytes(size_t bytes) { return (bytes + 999'999) / 1'000'000; }

}  // namespace

Gpu::Gpu(int index) : index_(index) {
  Device* device = nullptr;
  check(load_plugin()(TOKENMILL_VERSION, index, device));
  device_.reset(device);
  check(device_->describe(properties_));
}

void Gpu::check(Status status) const {
  if (status != nullptr) fail("CUDA device {}: {}", index_, status);
}

void Gpu::require(size_t bytes, const char* what) const {
  if (bytes <= properties_.free_bytes) return;
  fail("too little GPU memory: {} needs {} MB, and CUDA device {} ({}) has {} MB free", what,
       megabytes(bytes), index_, &properties_.name[0], megabytes(properties_.free_bytes));
}

Buffer Gpu::allocate(size_t bytes, bool on_host) const {
  void* memory = nullptr;
  if (const Status status = device_->allocate(std::max<size_t>(bytes, 1), on_host, memory)) {
    fail("too little {} memory: CUDA device {} could not allocate {} MB more ({})",
         on_host ? "host" : "GPU", index_, megabytes(bytes), status);
  }
  Buffer buffer;
  buffer.memory_.reset(memory,
                       [device = device_, on_host](void* held) { device->release(held, on_host); });
  return buffer;
}

Buffer Gpu::allocate(size_t bytes) const { return allocate(bytes, false); }
Buffer Gpu::allocate_on_host(size_t bytes) const { return allocate(bytes, true); }

void Gpu::upload(void* to, std::span<const std::byte> bytes) const {
  check(device_->upload(to, bytes.data(), bytes.size()));
}

Buffer Gpu::zeros(size_t bytes) const {
  Buffer buffer = allocate(bytes);
  check(device_->clear(buffer.data(), bytes));
  return buffer;
}

std::shared_ptr<Graph> Gpu::capture(const std::function<void()>& work) const {
  Graph* graph = nullptr;
  check(device_->begin_graph());
  try {
    work();
  } catch (...) {
    if (device_->end_graph(graph) == nullptr) device_->release(graph);
    throw;
  }
  check(device_->end_graph(graph));
  return {graph, [device = device_](Graph* held) { device->release(held); }};
}

}  // namespace tokenmill::cuda
