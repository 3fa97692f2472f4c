#include "tasks/transcriber.h"

#include <memory>
#include <optional>

#include "capi/boundary.h"
#include "capi/handles.h"
#include "tokenmill_c.h"

using namespace tokenmill;
using namespace tokenmill::capi;

struct TokenmillTranscriber {
  std::shared_ptr<const Transcriber> transcriber;
};

struct TokenmillSegment {
  Segment segment;
};

struct TokenmillTranscription {
  Transcription transcription;
  TokenmillSegment lent = {};
};

OgaResult* TokenmillCreateTranscriber(const OgaModel* model, TokenmillTranscriber** out) {
  return guarded({REQUIRED(model), REQUIRED(out)}, [&] {
    *out = new TokenmillTranscriber{std::make_shared<Transcriber>(model->model)};
  });
}

void TokenmillDestroyTranscriber(TokenmillTranscriber* transcriber) { destroy(transcriber); }

OgaResult* TokenmillTranscribeFile(const TokenmillTranscriber* transcriber, const char* path,
                                   const char* options, TokenmillTranscription** out) {
  return guarded({REQUIRED(transcriber), REQUIRED(path), REQUIRED(out)}, [&] {
    *out = new TokenmillTranscription{
        Transcription(transcriber->transcriber, std::filesystem::path(path), or_empty(options))};
  });
}

OgaResult* TokenmillTranscribeBytes(const TokenmillTranscriber* transcriber, const void* bytes,
                                    size_t size, const char* options,
                                    TokenmillTranscription** out) {
  return guarded({REQUIRED(transcriber), REQUIRED_ARRAY(bytes, size), REQUIRED(out)}, [&] {
    const std::span file(static_cast<const std::byte*>(bytes), size);
    *out = new TokenmillTranscription{
        Transcription(transcriber->transcriber, file, or_empty(options))};
  });
}

void TokenmillDestroyTranscription(TokenmillTranscription* transcription) {
  destroy(transcription);
}

OgaResult* TokenmillTranscriptionNext(TokenmillTranscription* transcription,
                                      const TokenmillSegment** segment) {
  return guarded({REQUIRED(transcription), REQUIRED(segment)}, [&] {
    std::optional<Segment> next = transcription->transcription.next();
    *segment = next ? &transcription->lent : nullptr;
    if (next) transcription->lent.segment = std::move(*next);
  });
}

void TokenmillTranscriptionCancel(TokenmillTranscription* transcription) {
  if (transcription != nullptr) transcription->transcription.cancel();
}

const char* TokenmillTranscriptionGetLanguage(const TokenmillTranscription* transcription) {
  return transcription == nullptr ? nullptr : transcription->transcription.language();
}

double TokenmillTranscriptionGetPosition(const TokenmillTranscription* transcription) {
  return transcription == nullptr ? 0 : transcription->transcription.position();
}

double TokenmillTranscriptionGetDuration(const TokenmillTranscription* transcription) {
  return transcription == nullptr ? 0 : transcription->transcription.duration();
}

double TokenmillSegmentGetStart(const TokenmillSegment* segment) {
  return segment == nullptr ? 0 : segment->segment.start;
}

double TokenmillSegmentGetEnd(const TokenmillSegment* segment) {
  return segment == nullptr ? 0 : segment->segment.end;
}

const char* TokenmillSegmentGetText(const TokenmillSegment* segment) {
  return segment == nullptr ? nullptr : segment->segment.text.c_str();
}
