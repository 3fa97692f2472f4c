#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "media/image.h"

// What the plug-in libtokenmill-media.so offers. Each side has a C++ runtime of its own, so no
// exception may cross.
namespace tokenmill::media {

// Empty for success, and otherwise what is wrong with the file.
using Status = std::string;

class ByteSource {
 public:
  virtual ~ByteSource() = default;
  virtual uint64_t size() const noexcept = 0;
  // Gives how many bytes it could read.
  virtual size_t read(uint64_t offset, std::span<std::byte> bytes) noexcept = 0;
};

// An AudioReader's other half.
class SampleStream {
 public:
  virtual ~SampleStream() = default;
  virtual int source_rate() const noexcept = 0;
  virtual std::optional<size_t> length() const noexcept = 0;
  virtual Status read(std::span<float> samples, size_t& count) noexcept = 0;
};

struct Decoders {
  const char* version;  // first, and the library's too
  Status (*decode_image)(std::span<const std::byte> bytes, Image& image) noexcept;
  // The stream borrows `source`.
  Status (*open_audio)(ByteSource& source, int rate,
                       std::unique_ptr<SampleStream>& stream) noexcept;
};

// The plug-in's one export.
using GetDecoders = const Decoders*();
inline constexpr const char* kGetDecoders = "tokenmill_media_decoders";

// Loads the plug-in on first use.
const Decoders& decoders();

}  // namespace tokenmill::media
