#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "backends/ort/session.h"
#include "base/tensor.h"
#include "model/config.h"

namespace tokenmill::ort {

// Floats with a row for each token.
struct FloatRows {
  std::shared_ptr<float[]> values;
  size_t count = 0;
  size_t width = 0;
};

// One of the graphs before a multimodal folder's decoder. Any threads may run it at once.
class MediaGraph {
 public:
  // Takes an input's role, or its name if it has none. The tensor may borrow its memory.
  using Feed = std::function<Tensor(std::string_view role, const Signature::Port& port)>;

  // It takes the decoder's threads and providers, unless it names its own.
  MediaGraph(const Config& config, GraphConfig graph, std::string_view section,
             const std::string& output_role);

  const std::string& filename() const { return graph_.filename; }
  // Null if the graph has no such input.
  const Signature::Port* find_input(const std::string& role) const;

  // Floats and integers are converted to the types that the graph takes.
  FloatRows run(const Feed& feed) const;

 private:
  GraphConfig graph_;
  Session session_;
  std::string output_;
};

}  // namespace tokenmill::ort
