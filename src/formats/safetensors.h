#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/os/mapped_file.h"
#include "model/matrix.h"

namespace tokenmill {

// The tensors of some .safetensors files. Each can be taken once, so those that remain are the ones
// that nothing used.
class Safetensors {
 public:
  struct Tensor {
    std::shared_ptr<const MappedFile> file;
    std::span<const std::byte> bytes;
    std::string dtype;
    std::vector<size_t> shape;
  };

  static Safetensors of_file(const std::filesystem::path& file);
  // A folder's model.safetensors, or the shards that its index lists.
  static Safetensors of_checkpoint(const std::filesystem::path& folder);

  bool contains(const std::string& name) const { return tensors_.contains(name); }
  std::vector<std::string> remaining() const;
  const std::map<std::string, Tensor>& stored() const { return tensors_; }

  // These fail unless the tensor is there, holds floats and has this shape.
  MatrixPtr take_matrix(const std::string& name, size_t rows, size_t columns);
  std::vector<float> take_vector(const std::string& name, size_t size);
  // A row for each index of the first of several dimensions, as a convolution has for each output.
  MatrixPtr take(const std::string& name, const std::vector<size_t>& shape);

 private:
  explicit Safetensors(std::string source) : source_(std::move(source)) {}
  void add_file(const std::filesystem::path& path);

  std::string source_;  // for errors
  std::map<std::string, Tensor> tensors_;
};

}  // namespace tokenmill
