// Continues a prompt, printing each token as it comes and then the whole text.
// Usage: generate MODEL_FOLDER

#include <exception>
#include <iostream>

#include "ort_genai.h"

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "Usage: generate MODEL_FOLDER\n";
    return 2;
  }

  OgaHandle handle;
  try {
    auto model = OgaModel::Create(argv[1]);
    auto tokenizer = OgaTokenizer::Create(*model);
    auto stream = OgaTokenizerStream::Create(*tokenizer);

    auto prompt = OgaSequences::Create();
    tokenizer->Encode("A great recipe for Kung Pao chicken is ", *prompt);

    auto params = OgaGeneratorParams::Create(*model);
    params->SetSearchOption("max_length", 200);
    auto generator = OgaGenerator::Create(*model, *params);
    generator->AppendTokenSequences(*prompt);

    std::cout << "Output: ";
    while (!generator->IsDone()) {
      generator->GenerateNextToken();
      std::cout << stream->Decode(generator->GetNextTokens()[0]) << std::flush;
    }

#if OGA_USE_SPAN
    auto text = tokenizer->Decode(generator->GetSequence(0));
#else
    auto text = tokenizer->Decode(generator->GetSequenceData(0), generator->GetSequenceCount(0));
#endif
    std::cout << "\n\nWith the prompt: " << text << '\n';
  } catch (const std::exception& error) {
    std::cerr << "Error: " << error.what() << '\n';
    return -1;
  }
  return 0;
}
