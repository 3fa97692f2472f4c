#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "base/os/mapped_file.h"
#include "model/config.h"

namespace tokenmill::onnx {

// A part of a file, with no alignment. It keeps the file mapped, unless it is borrowed.
struct FileBytes {
  std::shared_ptr<const MappedFile> mapping;
  std::span<const std::byte> bytes;
  bool borrowed = false;  // the caller's memory, which is valid only while the model loads

  explicit operator bool() const { return mapping || borrowed; }
  FileBytes with(std::span<const std::byte> part) const { return {mapping, part, borrowed}; }

  // Gives back the memory that reading `part` took. The caller's memory is left alone.
  void release(std::span<const std::byte> part) const {
    if (mapping) mapping->release(part);
  }
};

struct File {
  std::filesystem::path path;
  FileBytes contents;

  // For messages.
  std::string name() const { return path.string() + (contents.borrowed ? " (in memory)" : ""); }
};

using ModelData = decltype(Config::model_data);

// The model data of that name if there is any, else the file inside `folder`.
File open_file(const std::filesystem::path& folder, std::string_view name, const ModelData& data);

// The file that a tensor of `model` gives as its location.
File open_weights(const File& model, std::string_view location, const ModelData& data);

// Fails unless the file has all of them.
FileBytes tensor_bytes(const File& file, std::string_view tensor, size_t offset, size_t length);

// The file that holds a graph, whose key in the config is `section`. Throws Unsupported if its name
// says that it is not ONNX.
File open_graph(const Config& config, const GraphConfig& graph, std::string_view section);

inline File open_decoder(const Config& config) {
  return open_graph(config, config.decoder, "decoder");
}

}  // namespace tokenmill::onnx
