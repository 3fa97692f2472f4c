#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/os/mapped_file.h"
#include "model/matrix.h"

namespace tokenmill {

// The tensors of a folder's model.safetensors, or of the shards that its index lists. Each can be
// taken once, so those that remain are the ones that nothing used.
class Safetensors {
 public:
  explicit Safetensors(std::filesystem::path folder);

  bool contains(const std::string& name) const { return tensors_.contains(name); }
  std::vector<std::string> remaining() const;

  // These fail unless the tensor is there, holds floats and has this shape.
  MatrixPtr take_matrix(const std::string& name, size_t rows, size_t columns);
  std::vector<float> take_vector(const std::string& name, size_t size);

 private:
  struct Tensor {
    std::shared_ptr<const MappedFile> file;
    std::span<const std::byte> bytes;
    std::string dtype;
    std::vector<size_t> shape;
  };

  void add_file(const std::filesystem::path& path);
  MatrixPtr take(const std::string& name, const std::vector<size_t>& shape);

  std::filesystem::path folder_;
  std::map<std::string, Tensor> tensors_;
};

}  // namespace tokenmill
