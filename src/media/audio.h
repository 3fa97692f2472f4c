#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace tokenmill {

// In samples a second, both of a file and of what is asked for.
constexpr int kMinAudioRate = 1'000;
constexpr int kMaxAudioRate = 768'000;

// A sound file's bytes, still encoded, since each model wants a rate of its own. Making one checks
// its header.
class AudioFile {
 public:
  // Copies `bytes`. Errors call the file `name`.
  AudioFile(std::span<const std::byte> bytes, std::string name);
  explicit AudioFile(const std::filesystem::path& path);

  const std::string& name() const { return name_; }
  std::span<const std::byte> bytes() const { return bytes_; }
  int source_rate() const { return source_rate_; }

  // The whole clip as an AudioReader gives it, or its first `max_samples`.
  std::vector<float> samples(int rate, size_t max_samples) const;

 private:
  std::string name_;
  int source_rate_;
  std::vector<std::byte> bytes_;
};

// Reads a WAV, FLAC, MP3 or Ogg file, known by its contents, a piece at a time and in a fixed
// amount of memory. Its samples are the mean of the channels, about -1 to 1, `rate` to a second.
class AudioReader {
 public:
  AudioReader(const std::filesystem::path& path, int rate);
  // Borrows `bytes`. Errors call them `name`.
  AudioReader(std::span<const std::byte> bytes, std::string name, int rate);
  ~AudioReader();

  int source_rate() const;
  // How many samples there are in all, if the header says. It is for showing progress, and may be
  // a little off.
  std::optional<size_t> length() const;

  // Fills `samples`, but for at the end, and gives how many it wrote. Fails where the file is
  // damaged or cut off.
  size_t read(std::span<float> samples);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tokenmill
