// Calls each member of ort_genai.h for images and audio, and prints what test_members.py checks.
// Usage: media_members FOLDER IMAGE AUDIO IMAGE_PROMPT AUDIO_PROMPT PROMPT_FOR_BOTH NEW_TOKENS

#include <ort_genai.h>

#include <fstream>
#include <iostream>
#include <iterator>

namespace {

template <class Files>
std::unique_ptr<Files> from_memory(const char* path) {
  std::ifstream file(path, std::ios::binary);
  const std::string bytes(std::istreambuf_iterator<char>(file), {});
  const void* data = bytes.data();
  const size_t size = bytes.size();
  return Files::Load(&data, &size, 1);
}

}  // namespace

int main(int /*count*/, char** arguments) {
  const auto model = OgaModel::Create(arguments[1]);
  const auto processor = OgaMultiModalProcessor::Create(*model);
  const size_t new_tokens = std::stoul(arguments[7]);
  const auto answer = [&](const std::unique_ptr<OgaNamedTensors>& inputs) {
    const auto generator = OgaGenerator::Create(*model, *OgaGeneratorParams::Create(*model));
    const auto stream = OgaTokenizerStream::Create(*processor);
    generator->SetInputs(*inputs);
    const size_t start = generator->TokenCount();
    for (size_t token = 0; token < new_tokens; ++token) {
      generator->GenerateNextToken();
      std::cout << stream->Decode(generator->GetNextTokens()[0]);
    }
    std::cout << processor->Decode(generator->GetSequence(0).subspan(start));
  };
  const auto answer_all = [&](const auto& image_prompt, const auto& audio_prompt, const auto& both,
                              const OgaImages* images, const OgaAudios* audios) {
    answer(processor->ProcessImages(image_prompt, images));
    answer(processor->ProcessAudios(audio_prompt, audios));
    answer(processor->ProcessImagesAndAudios(both, images, audios));
  };

  using Texts = std::vector<const char*>;
  const Texts image{arguments[2]}, audio{arguments[3]};
  answer_all(arguments[4], arguments[5], arguments[6], OgaImages::Load(image).get(),
             OgaAudios::Load(std::span(audio)).get());
  answer_all(Texts{arguments[4]}, Texts{arguments[5]}, Texts{arguments[6]},
             from_memory<OgaImages>(image[0]).get(), from_memory<OgaAudios>(audio[0]).get());
}
