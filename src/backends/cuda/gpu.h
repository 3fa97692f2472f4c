#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>

#include "backends/cuda/device.h"

namespace tokenmill::cuda {

// Memory on the card, or on the host where the card can reach it.
class Buffer {
 public:
  Buffer() = default;

  template <class T = std::byte>
  T* data() const {
    return static_cast<T*>(memory_.get());
  }

 private:
  friend class Gpu;
  std::shared_ptr<void> memory_;  // which keeps its Device open
};

// A Device from the plug-in, whose failures are exceptions.
class Gpu {
 public:
  explicit Gpu(int index);

  // As it was when opened.
  const Properties& properties() const { return properties_; }

  // Fails unless the card had that much free when opened.
  void require(size_t bytes, const char* what) const;

  // Any thread may call these at any time.
  Buffer allocate(size_t bytes) const;
  Buffer allocate_on_host(size_t bytes) const;
  void upload(void* to, std::span<const std::byte> bytes) const;

  // These join the queue.
  Buffer zeros(size_t bytes) const;
  void copy(void* to, const void* from, size_t bytes) const {
    check(device_->copy(to, from, bytes));
  }
  template <class Call>
  void launch(const Launch& launch, const Call& call) const {
    check(device_->launch(launch, &call));
  }
  void multiply(const DenseProduct& product) const { check(device_->multiply(product)); }
  void replay(Graph& graph) const { check(device_->replay(&graph)); }
  void finish() const { check(device_->finish()); }

  // What `work` launches, which does not run yet.
  std::shared_ptr<Graph> capture(const std::function<void()>& work) const;

 private:
  void check(Status status) const;
  Buffer allocate(size_t bytes, bool on_host) const;

  int index_;
  std::shared_ptr<Device> device_;
  Properties properties_{};
};

}  // namespace tokenmill::cuda
