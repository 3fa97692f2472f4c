#include "media/audio.h"

#include <algorithm>
#include <fstream>
#include <utility>

#include "base/error.h"
#include "base/os/mapped_file.h"
#include "media/decoders.h"

namespace tokenmill {
namespace {

class MemorySource : public media::ByteSource {
 public:
  explicit MemorySource(std::span<const std::byte> bytes) : bytes_(bytes) {}

  uint64_t size() const noexcept override { return bytes_.size(); }

  size_t read(uint64_t offset, std::span<std::byte> bytes) noexcept override {
    if (offset >= size()) return 0;
    const size_t count = std::min<uint64_t>(bytes.size(), size() - offset);
    std::ranges::copy(bytes_.subspan(offset, count), bytes.begin());
    return count;
  }

 private:
  std::span<const std::byte> bytes_;
};

// Not mapped: a recording is read for minutes, in which its owner may write over it.
class FileSource : public media::ByteSource {
 public:
  // A MappedFile checks that it is a file which may be read.
  explicit FileSource(const std::filesystem::path& path)
      : size_(MappedFile(path).bytes().size()), file_(path, std::ios::binary) {}

  uint64_t size() const noexcept override { return size_; }

  size_t read(uint64_t offset, std::span<std::byte> bytes) noexcept override {
    file_.clear();
    // Seeking empties the stream's buffer.
    if (offset != position_) file_.seekg(static_cast<std::streamoff>(offset));
    file_.read(reinterpret_cast<char*>(bytes.data()), std::ssize(bytes));
    position_ = offset + file_.gcount();
    return file_.gcount();
  }

 private:
  uint64_t size_;
  std::ifstream file_;
  uint64_t position_ = 0;
};

}  // namespace

struct AudioReader::State {
  State(std::unique_ptr<media::ByteSource> bytes, std::string file_name, int rate)
      : name(std::move(file_name)), source(std::move(bytes)) {
    check(media::decoders().open_audio(*source, rate, stream));
  }

  void check(const media::Status& status) const {
    if (!status.empty()) fail("cannot decode {}: {}", name, status);
  }

  std::string name;
  std::unique_ptr<media::ByteSource> source;
  std::unique_ptr<media::SampleStream> stream;
};

AudioReader::AudioReader(const std::filesystem::path& path, int rate)
    : state_(std::make_unique<State>(std::make_unique<FileSource>(path), path.string(), rate)) {}

AudioReader::AudioReader(std::span<const std::byte> bytes, std::string name, int rate)
    : state_(
          std::make_unique<State>(std::make_unique<MemorySource>(bytes), std::move(name), rate)) {}

AudioReader::~AudioReader() = default;

int AudioReader::source_rate() const { return state_->stream->source_rate(); }

std::optional<size_t> AudioReader::length() const { return state_->stream->length(); }

size_t AudioReader::read(std::span<float> samples) {
  size_t count = 0;
  state_->check(state_->stream->read(samples, count));
  return count;
}

AudioFile::AudioFile(std::span<const std::byte> bytes, std::string name)
    : name_(std::move(name)),
      source_rate_(AudioReader(bytes, name_, kMinAudioRate).source_rate()),
      bytes_(bytes.begin(), bytes.end()) {}

AudioFile::AudioFile(const std::filesystem::path& path)
    : AudioFile(MappedFile(path).bytes(), path.string()) {}

std::vector<float> AudioFile::samples(int rate, size_t max_samples) const {
  constexpr size_t kPiece = size_t{1} << 16;
  AudioReader reader(bytes_, name_, rate);
  std::vector<float> clip;
  while (clip.size() < max_samples) {
    const size_t start = clip.size();
    const size_t wanted = std::min(kPiece, max_samples - start);
    clip.resize(start + wanted);
    const size_t count = reader.read(std::span(clip).subspan(start));
    clip.resize(start + count);
    if (count < wanted) break;
  }
  return clip;
}

}  // namespace tokenmill
