#include "tasks/processor.h"

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "capi/boundary.h"
#include "capi/handles.h"

using namespace tokenmill;
using namespace tokenmill::capi;

struct OgaMultiModalProcessor {
  explicit OgaMultiModalProcessor(const Model& model)
      : processor(model),
        tokenizer(std::make_shared<ModelTokenizer>(model.config(), processor.tokenizer())) {}

  Processor processor;
  std::shared_ptr<const ModelTokenizer> tokenizer;
};

namespace {

OgaNamedTensors* process(const OgaMultiModalProcessor& handle,
                         const std::vector<std::string_view>& prompts, const OgaImages* images,
                         const OgaAudios* audios) {
  return new OgaNamedTensors{handle.processor.process(
      prompts, images != nullptr ? images->images : std::span<const Image>(),
      audios != nullptr ? audios->audios : std::span<const AudioFile>())};
}

std::vector<std::string_view> views(const OgaStringArray& array) {
  return {array.strings.begin(), array.strings.end()};
}

}  // namespace

OgaResult* OgaCreateMultiModalProcessor(const OgaModel* model, OgaMultiModalProcessor** out) {
  return guarded({REQUIRED(model), REQUIRED(out)},
                 [&] { *out = new OgaMultiModalProcessor(*model->model); });
}

void OgaDestroyMultiModalProcessor(OgaMultiModalProcessor* processor) { destroy(processor); }

OgaResult* OgaProcessorProcessImages(const OgaMultiModalProcessor* processor, const char* prompt,
                                     const OgaImages* images, OgaNamedTensors** out) {
  return guarded({REQUIRED(processor), REQUIRED(out)},
                 [&] { *out = process(*processor, {or_empty(prompt)}, images, nullptr); });
}

OgaResult* OgaProcessorProcessAudios(const OgaMultiModalProcessor* processor, const char* prompt,
                                     const OgaAudios* audios, OgaNamedTensors** out) {
  return guarded({REQUIRED(processor), REQUIRED(out)},
                 [&] { *out = process(*processor, {or_empty(prompt)}, nullptr, audios); });
}

OgaResult* OgaProcessorProcessImagesAndAudios(const OgaMultiModalProcessor* processor,
                                              const char* prompt, const OgaImages* images,
                                              const OgaAudios* audios, OgaNamedTensors** out) {
  return guarded({REQUIRED(processor), REQUIRED(out)},
                 [&] { *out = process(*processor, {or_empty(prompt)}, images, audios); });
}

OgaResult* OgaProcessorProcessImagesAndPrompts(const OgaMultiModalProcessor* processor,
                                               const OgaStringArray* prompts,
                                               const OgaImages* images, OgaNamedTensors** out) {
  return guarded({REQUIRED(processor), REQUIRED(prompts), REQUIRED(out)},
                 [&] { *out = process(*processor, views(*prompts), images, nullptr); });
}

OgaResult* OgaProcessorProcessAudiosAndPrompts(const OgaMultiModalProcessor* processor,
                                               const OgaStringArray* prompts,
                                               const OgaAudios* audios, OgaNamedTensors** out) {
  return guarded({REQUIRED(processor), REQUIRED(prompts), REQUIRED(out)},
                 [&] { *out = process(*processor, views(*prompts), nullptr, audios); });
}

OgaResult* OgaProcessorProcessImagesAndAudiosAndPrompts(const OgaMultiModalProcessor* processor,
                                                        const OgaStringArray* prompts,
                                                        const OgaImages* images,
                                                        const OgaAudios* audios,
                                                        OgaNamedTensors** out) {
  return guarded({REQUIRED(processor), REQUIRED(prompts), REQUIRED(out)},
                 [&] { *out = process(*processor, views(*prompts), images, audios); });
}

OgaResult* OgaProcessorDecode(const OgaMultiModalProcessor* processor, const int32_t* tokens,
                              size_t count, const char** out) {
  return guarded({REQUIRED(processor), REQUIRED_ARRAY(tokens, count), REQUIRED(out)},
                 [&] { *out = owned_string(processor->tokenizer->decode({tokens, count})); });
}

OgaResult* OgaCreateTokenizerStreamFromProcessor(const OgaMultiModalProcessor* processor,
                                                 OgaTokenizerStream** out) {
  return guarded({REQUIRED(processor), REQUIRED(out)}, [&] {
    *out = new OgaTokenizerStream{ModelTokenizer::Stream(processor->tokenizer)};
  });
}
