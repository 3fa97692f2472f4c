#include "tasks/transcriber.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.h"
#include "base/strings.h"
#include "engine/scheduler.h"
#include "tasks/option_reader.h"
#include "tasks/processor.h"

namespace tokenmill {
namespace {

constexpr size_t kSecond = WhisperFeatures::kSampleRate;
constexpr size_t kTimestampStep = 2 * WhisperFeatures::kHop;
// Three steps of 16 bits, which covers dither. Given less, the model makes up a word or two.
constexpr float kSilence = 1e-4F;

double seconds(size_t samples) { return static_cast<double>(samples) / kSecond; }

std::shared_ptr<const Model> checked(std::shared_ptr<const Model> model) {
  if (model->config().type == "whisper") return model;
  fail("the model's type is {}, and transcribing takes a Whisper model", model->config().type);
}

size_t find_language(const TranscriptionTokens& tokens, const std::string& code) {
  const auto found = std::ranges::find(tokens.languages, code);
  if (found != tokens.languages.end()) return found - tokens.languages.begin();
  std::vector<std::string> sorted = tokens.languages;
  std::ranges::sort(sorted);
  std::string list;
  for (const std::string& known : sorted) list += (list.empty() ? "" : " ") + known;
  fail("the model has no language \"{}\"; it has: {}", code, list);
}

std::vector<int32_t> encode_prompt(const Transcriber& transcriber, std::string_view text) {
  text = trimmed(text);
  if (text.empty()) return {};
  // Piece by piece, so that the spelling of a special token stays text.
  std::vector<int32_t> tokens;
  const std::string spaced = formatted(" {}", text);
  for (std::string_view rest = spaced; !rest.empty();) {
    const std::string_view piece = rest.substr(0, std::min(rest.find("<|"), rest.size() - 1) + 1);
    const std::vector<int32_t> encoded = transcriber.tokenizer->encode(piece, false);
    tokens.insert(tokens.end(), encoded.begin(), encoded.end());
    rest.remove_prefix(piece.size());
  }
  // With the token before it, it has at most half the context, as in training.
  const size_t half = transcriber.model->scheduler().limits().max_positions / 2;
  if (tokens.size() >= half) tokens.erase(tokens.begin(), tokens.end() - (half - (half > 0)));
  check_token_ids(tokens, {}, transcriber.model->config().vocab_size);
  return tokens;
}

TranscriptionRequest read_request(const Transcriber& transcriber, std::string_view options) {
  OptionReader reader("transcription", {options});
  TranscriptionRequest request;
  if (transcriber.tokens.is_english_only()) request.language = 0;
  if (const auto code = reader.get("language", jinja::Type::kString, "a code, such as \"en\"")) {
    request.language = find_language(transcriber.tokens, code->as_string());
  }
  request.translate = reader.flag("translate").value_or(false);
  request.earlier_text = encode_prompt(transcriber, reader.text("prompt").value_or(""));
  request.beams = reader.integer("beams", 1, kMaxBeams).value_or(1);
  reader.refuse_unknown();
  if (request.translate && transcriber.tokens.is_english_only()) {
    fail("the model knows only English, so it cannot translate");
  }
  return request;
}

}  // namespace

Transcriber::Transcriber(std::shared_ptr<const Model> whisper)
    : model(checked(std::move(whisper))),
      tokenizer(model->tokenizer().get()),
      tokens(model->config(), *tokenizer),
      features(read_whisper_features(model->config())) {}

Transcription::Transcription(std::shared_ptr<const Transcriber> transcriber,
                             const std::filesystem::path& file, std::string_view options)
    : transcriber_(std::move(transcriber)), reader_(file, kSecond) {
  begin(options);
}

Transcription::Transcription(std::shared_ptr<const Transcriber> transcriber,
                             std::span<const std::byte> bytes, std::string_view options)
    : transcriber_(std::move(transcriber)),
      bytes_(bytes.begin(), bytes.end()),
      reader_(bytes_, "the audio", kSecond) {
  begin(options);
}

void Transcription::begin(std::string_view options) {
  request_ = read_request(*transcriber_, options);
  length_ = reader_.length().value_or(0);
  note_language();
}

double Transcription::position() const { return seconds(position_); }

double Transcription::duration() const { return seconds(length_); }

void Transcription::note_language() {
  if (request_.language) language_ = transcriber_->tokens.languages[*request_.language].c_str();
}

std::optional<Segment> Transcription::next() {
  try {
    while (segments_.empty() && !stopped_ && fill_window()) {
      const size_t done = transcribe_window();
      window_.erase(window_.begin(), window_.begin() + done);
      position_ += done;
    }
  } catch (...) {
    if (!stopped_.exchange(true)) throw;
  }
  if (segments_.empty() || stopped_) return std::nullopt;
  Segment segment = std::move(segments_.front());
  segments_.pop_front();
  return segment;
}

// Whether there is any sound left.
bool Transcription::fill_window() {
  const size_t size = transcriber_->features.window_samples();
  const size_t kept = window_.size();
  window_.resize(size);
  window_.resize(kept + reader_.read(std::span(window_).subspan(kept)));
  // The header's length may be a little off.
  const size_t end = position_ + window_.size();
  if (window_.size() < size || (length_ > 0 && end > length_)) length_ = end;
  return !window_.empty();
}

// Returns how much of the window is done with.
size_t Transcription::transcribe_window() {
  const auto is_silent = [](float sample) { return std::abs(sample) < kSilence; };
  if (std::ranges::all_of(window_, is_silent)) return window_.size();

  const WhisperFeatures& features = transcriber_->features;
  const auto tensor = std::make_shared<Tensor>(
      ElementType::kFloat32, std::vector<int64_t>{1, static_cast<int64_t>(features.mels()),
                                                  static_cast<int64_t>(features.frames())});
  features.compute(window_, tensor->floats());
  const std::optional<WindowText> text =
      WindowDecoder(*transcriber_->model, transcriber_->tokens, tensor, stopped_).decode(request_);
  note_language();
  const size_t done = text ? add_segments(*text) : window_.size();
  // The model could creep on by 20 ms a window.
  const bool was_stalled = std::exchange(stalled_, done < kSecond);
  return stalled_ && was_stalled ? std::min(kSecond, window_.size()) : done;
}

// The next window begins where the last whole segment ends, unless the model has said that nothing
// follows it. Text without a closing timestamp counts only if there is no other.
size_t Transcription::add_segments(const WindowText& text) {
  const TimestampRules& rules = transcriber_->tokens.rules;
  const auto place_of = [&](int32_t timestamp) {
    return std::min((timestamp - rules.first_timestamp) * kTimestampStep, window_.size());
  };
  size_t start = 0;
  std::optional<size_t> end;
  std::vector<int32_t> words;
  bool just_closed = false;
  for (const int32_t token : text.tokens) {
    just_closed = rules.is_timestamp(token) && !words.empty();
    if (just_closed) {
      end = place_of(token);
      add_segment(start, *end, std::exchange(words, {}));
    } else if (rules.is_timestamp(token)) {
      start = place_of(token);
    } else {
      words.push_back(token);
    }
  }
  if (!end) add_segment(start, window_.size(), words);
  return end && !(just_closed && text.ended) ? *end : window_.size();
}

void Transcription::add_segment(size_t start, size_t end, std::span<const int32_t> tokens) {
  std::string text = transcriber_->tokenizer->decode(tokens, true);
  std::erase(text, '\0');  // it would end the text early in C
  if (trimmed(text).empty()) return;
  segments_.push_back({seconds(position_ + start), seconds(position_ + end), std::move(text)});
}

}  // namespace tokenmill
