#include "common/transcript.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <string_view>
#include <utility>

#include "base/format.h"
#include "base/json.h"
#include "base/strings.h"

namespace tokenmill {
namespace {

using enum TranscriptFormat;
using Replacements = std::initializer_list<std::pair<std::string_view, std::string_view>>;

// A blank line would end a cue, and other control characters would reach the terminal.
std::string one_line(std::string text, Replacements replacements = {}) {
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' ' || c == 0x7F; }, ' ');
  for (const auto& [from, to] : replacements) {
    for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size()) {
      text.replace(at, from.size(), to);
    }
  }
  return std::string(trimmed(text));
}

std::string cue_times(const Tokenmill::Segment& segment, char point) {
  const auto time = [point](double seconds) {
    const int64_t milliseconds = std::llround(seconds * 1000);
    return formatted("{}{}{:03}", clock_time(milliseconds / 1000.0), point, milliseconds % 1000);
  };
  return formatted("{} --> {}", time(segment.start), time(segment.end));
}

}  // namespace

std::string clock_time(double seconds) {
  const auto whole = static_cast<int64_t>(seconds);
  return formatted("{:02}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

std::string Transcript::opening() const {
  if (!is_empty()) return {};
  return format_ == kVtt ? "WEBVTT\n\n" : format_ == kJson ? R"({"segments": [)" : "";
}

std::string Transcript::add(const Tokenmill::Segment& segment) {
  const std::string before = opening();
  ++count_;
  switch (format_) {
    case kText:
      return one_line(segment.text) + '\n';
    case kSrt:
      // It has no escapes, so an invisible word joiner breaks up what a player would act on.
      return formatted(
          "{}\n{}\n{}\n\n", count_, cue_times(segment, ','),
          one_line(segment.text, {{"<", "<\u2060"}, {"{", "{\u2060"}, {"-->", "--\u2060>"}}));
    case kVtt:
      return formatted("{}{}\n{}\n\n", before, cue_times(segment, '.'),
                       one_line(segment.text, {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}}));
    case kJson:
      text_ += segment.text;
      return formatted(R"({}{}  {{"start": {}, "end": {}, "text": {}}})", before,
                       count_ > 1 ? ",\n" : "\n", segment.start, segment.end,
                       Json(segment.text).dump());
  }
  return {};
}

std::string Transcript::finish(const Tokenmill::Transcription& transcription) const {
  if (format_ != kJson) return opening();
  const std::string language = transcription.GetLanguage();
  return formatted("{}\n], \"language\": {}, \"duration\": {}, \"text\": {}}}\n", opening(),
                   (language.empty() ? Json() : Json(language)).dump(), transcription.GetDuration(),
                   Json(trimmed(text_)).dump());
}

}  // namespace tokenmill
