#include "server/speech_model.h"

#include <set>
#include <vector>

#include "common/transcript.h"
#include "server/parameters.h"

namespace tokenmill::server {
namespace {

struct Heard {
  std::vector<Tokenmill::Segment> segments;
  std::string language;
  double duration = 0;
  std::string subtitles;
};

Heard listen(Tokenmill::Transcription transcription, bool as_vtt, const std::stop_token& stop) {
  const std::stop_callback cancel(stop, [&] { transcription.Cancel(); });
  Transcript transcript(as_vtt ? TranscriptFormat::kVtt : TranscriptFormat::kSrt);
  Heard heard;
  while (const auto segment = transcription.Next()) {
    heard.subtitles += transcript.add(heard.segments.emplace_back(*segment));
  }
  heard.subtitles += transcript.finish(transcription);
  heard.language = transcription.GetLanguage();
  heard.duration = transcription.GetDuration();
  return heard;
}

HttpResponse write(const Heard& heard, const std::string& format) {
  std::string text;
  Json segments = Json::array();
  for (const auto& [start, end, words] : heard.segments) {
    text += words;
    segments.push_back({{"id", segments.size()}, {"start", start}, {"end", end}, {"text", words}});
  }
  text.erase(0, text.find_first_not_of(' '));
  if (format == "json") return {.body = text_of({{"text", text}})};
  if (format == "verbose_json") {
    return {.body = text_of({{"language", heard.language},
                             {"duration", heard.duration},
                             {"text", text},
                             {"segments", segments}})};
  }
  return {.content_type = format == "vtt" ? "text/vtt; charset=utf-8" : "text/plain; charset=utf-8",
          .body = format == "text" ? text + '\n' : heard.subtitles};
}

}  // namespace

HttpResponse SpeechModel::transcribe(const NamedTexts& form, bool translates, Queue& queue,
                                     Metrics& metrics, const IsAbandoned& is_abandoned) const {
  const std::string* file = nullptr;
  Json fields = Json::object();
  for (const auto& [field, value] : form) {
    if (field == "file") {
      file = &value;
    } else if (field == "timestamp_granularities[]") {
      if (value != "segment") refuse("timestamp_granularities", "is supported only as \"segment\"");
    } else {
      fields[field] = value;
    }
  }
  if (file == nullptr) refuse("file", "is required, in a multipart form");
  Parameters request(fields);
  // Programs written for OpenAI ask for Whisper by this name.
  if (const std::string asked = request.text("model").value_or(name);
      asked != name && asked != "whisper-1") {
    throw unknown_model(asked);
  }
  const std::string format = request.text("response_format").value_or("json");
  if (!std::set<std::string>{"json", "verbose_json", "text", "srt", "vtt"}.contains(format)) {
    refuse("response_format", "should be json, verbose_json, text, srt or vtt");
  }
  Json options = {{"translate", translates}};
  for (const char* option : {"language", "prompt"}) {
    if (const auto text = request.text(option)) options[option] = *text;
  }
  request.allow_only("temperature", {"0", "0.0"});
  request.allow_only("stream", {"false"});
  request.refuse_the_rest();

  Heard heard;
  Job job(queue, 1, is_abandoned);
  job.start([&](const std::stop_token& stop) {
    try {
      heard = listen(transcriber.TranscribeBytes(file->data(), file->size(), text_of(options)),
                     format == "vtt", stop);
    } catch (const std::runtime_error& error) {
      throw ApiError(400, error.what(), "invalid_value");
    }
  });
  job.finish();
  metrics.add(Counter::kAudio, heard.duration);
  return write(heard, format);
}

}  // namespace tokenmill::server
