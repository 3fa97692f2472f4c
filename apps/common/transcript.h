#pragma once

#include <tokenmill.h>

#include <cstddef>
#include <string>

namespace tokenmill {

enum class TranscriptFormat { kText, kSrt, kVtt, kJson };

// Writes a document in one of the formats, a segment at a time. Each call gives the next part.
class Transcript {
 public:
  explicit Transcript(TranscriptFormat format) : format_(format) {}

  std::string add(const Tokenmill::Segment& segment);
  std::string finish(const Tokenmill::Transcription& transcription) const;
  bool is_empty() const { return count_ == 0; }

 private:
  std::string opening() const;

  TranscriptFormat format_;
  size_t count_ = 0;
  std::string text_;  // for JSON
};

// Such as "01:02:03".
std::string clock_time(double seconds);

}  // namespace tokenmill
