#pragma once

#include <cstddef>

#include "backends/cuda/kernel_calls.h"

// What the plug-in offers. It has its own copy of the C++ library, so only plain data crosses, and
// no exception.
namespace tokenmill::cuda {

// Null, or what went wrong. The text lasts until the thread's next call.
using Status = const char*;

struct Properties {
  char name[256];
  int capability;
  int multiprocessors;
  int shared_bytes;  // that one block may have
  size_t free_bytes;
};

// sums[token][row] = scale * inputs[token] . weights[row], plus what was there if `add`.
struct DenseProduct {
  const uint16_t* weights;
  int rows;
  int columns;
  bool bfloat;
  Rows<uint16_t> inputs;
  int tokens;
  Rows<float> sums;
  bool narrow_sums;  // in the inputs' type, with the same stride
  float scale;
  bool add;
};

struct Graph;

// A card, and one queue of work on it. The calling thread's own CUDA state is left as it was.
class Device {
 public:
  virtual ~Device() = default;

  virtual Status describe(Properties& properties) = 0;

  // Any thread may call these at any time. The card can also read and write host memory from here.
  virtual Status allocate(size_t bytes, bool on_host, void*& memory) = 0;
  virtual void release(void* memory, bool on_host) = 0;
  virtual Status upload(void* to, const void* from, size_t bytes) = 0;  // at once, past the queue

  // These join the queue.
  virtual Status copy(void* to, const void* from, size_t bytes) = 0;
  virtual Status clear(void* memory, size_t bytes) = 0;
  virtual Status launch(const Launch& launch, const void* call) = 0;
  virtual Status multiply(const DenseProduct& product) = 0;
  virtual Status replay(Graph* graph) = 0;
  virtual Status finish() = 0;

  // Between these, launches and products go into a graph and do not run.
  virtual Status begin_graph() = 0;
  virtual Status end_graph(Graph*& graph) = 0;
  virtual void release(Graph* graph) = 0;
};

// The plug-in's one export. `version` is the library's, which must be the plug-in's too.
using OpenDevice = Status(const char* version, int index, Device*& device);
inline constexpr const char* kOpenDevice = "tokenmill_open_cuda_device";

}  // namespace tokenmill::cuda
